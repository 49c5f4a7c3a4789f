#include "runtime/ane/host.h"

#include <algorithm>
#include <cstddef>

#include <dlfcn.h>
#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>

#include "milane/model.h"
#include "runtime/ane/client_route.h"

namespace milane {
namespace ane {

// The framework's own name for the architecture is no guide: reports disagree on which chip has it.
std::optional<Chip> hostChip() {
  using Sysctl = int (*)(const char*, void*, std::size_t*, void*, std::size_t);
  const auto sysctl = reinterpret_cast<Sysctl>(dlsym(RTLD_DEFAULT, "sysctlbyname"));
  char brand[256] = {};
  std::size_t size = sizeof brand - 1;
  if (!sysctl || sysctl("machdep.cpu.brand_string", brand, &size, nullptr, 0) != 0) {
    return std::nullopt;
  }
  return chipOfBrand(brand);
}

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

std::optional<std::string> whyNoAne() {
  try {
    const ane::Frameworks frameworks;
    [[maybe_unused]] const ane::ClientApi route{frameworks.runtime};
    return std::nullopt;
  } catch (const DeviceError& error) {
    return error.diagnostics().front().message;
  }
}

std::string aneDescription() {
  const ane::Frameworks frameworks;
  if (ane::standInLibrary()) return "ANE test double (not hardware)";
  const auto architecture = frameworks.architecture();
  return architecture ? fmt::format("Apple Neural Engine ({})", *architecture)
                      : "Apple Neural Engine";
}

}  // namespace milane
