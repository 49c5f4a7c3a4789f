#include "runtime/ane/host.h"

#include <algorithm>
#include <cstddef>

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <sys/utsname.h>

#include "runtime/ane/errors.h"
#include "runtime/ane/frameworks.h"
#include "runtime/ane/machine.h"

namespace milane {
namespace ane {

namespace {

std::optional<std::string> systemSetting(const char* name) {
  using Sysctl = int (*)(const char*, void*, std::size_t*, void*, std::size_t);
  const auto sysctl = reinterpret_cast<Sysctl>(dlsym(RTLD_DEFAULT, "sysctlbyname"));
  char value[256] = {};
  std::size_t size = sizeof value - 1;
  if (!sysctl || sysctl(name, value, &size, nullptr, 0) != 0) return std::nullopt;
  return value;
}

}  // namespace

std::string processorName() { return systemSetting("machdep.cpu.brand_string").value_or(""); }

// The framework's own name for the architecture is no guide: reports disagree on which chip has it.
std::optional<Chip> hostChip() { return chipOfBrand(processorName()); }

std::optional<Chip> chipOfBrand(std::string_view brand) {
  llvm::StringRef rest = brand;
  // The M1 and the A14 have the oldest Neural Engine, and each later number has the next.
  const unsigned oldest = rest.consume_front("Apple M")   ? 1
                          : rest.consume_front("Apple A") ? 14
                                                          : 0;
  unsigned number = 0;
  if (oldest == 0 || rest.consumeInteger(10, number) || number < oldest) return std::nullopt;
  return static_cast<Chip>(std::min(number - oldest, static_cast<unsigned>(Chip::h18)));
}

}  // namespace ane

std::string tools::osBuild() {
  if (const auto build = ane::systemSetting("kern.osversion")) {
    return fmt::format("macOS {} ({})", ane::systemSetting("kern.osproductversion").value_or("?"),
                       *build);
  }
  utsname system{};
  return uname(&system) == 0 ? fmt::format("{} {}", system.sysname, system.release) : "unknown";
}

std::string tools::aneDescription() {
  if (const auto reason = whyNoAne()) ane::failNoDevice(*reason);
  if (ane::standInLibrary()) return "ANE test double (not hardware)";
  std::optional<std::string> architecture;
  try {
    architecture = ane::Frameworks().architecture();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): Core ML does without it.
  }
  return architecture ? fmt::format("Apple Neural Engine ({})", *architecture)
                      : "Apple Neural Engine";
}

}  // namespace milane
