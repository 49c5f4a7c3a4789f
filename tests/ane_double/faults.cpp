#include "faults.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <llvm/ADT/StringRef.h>

#include "census.h"

namespace {

// clang-format off
constexpr std::string_view knownFaults[] = {
    "abort", "chain-prepares", "virtual-client",
    "invalid-text", "unsupported", "wrong-format", "folder-check", "compiler-crash",
    "no-memory", "no-resources", "load-fails", "bad-surface", "chaining", "silent-failure",
    "slots", "queue-depth", "missing", "changed", "wrong-values", "row-alignment", "port-order",
    "identifier", "temporary-folder", "hwx", "most-ops",
    "hang", "raise", "missing-class",
    "refuse", "compile-budget", "bad-layer", "run-fails", "queue-full",
    "coreml",
};
// clang-format on

struct Faults {
  /// Never destroyed, since a program's static objects may use the device as they go.
  static Faults& get() {
    static Faults& faults = *new Faults;
    return faults;
  }

  Faults() {
    if (const char* list = std::getenv("MILANE_ANE_DOUBLE_FAULTS")) set(list);
  }

  void set(llvm::StringRef list) {
    values.clear();
    for (; !list.empty(); list = list.split(',').second) {
      const auto [name, value] = list.split(',').first.split('=');
      if (std::ranges::count(knownFaults, std::string_view(name)) == 0) {
        std::fprintf(stderr, "ANE test double: there is no fault '%s'\n", name.str().c_str());
        std::abort();  // A misspelt fault would make a test pass for nothing.
      }
      values.emplace(name.str(), value.str());
    }
  }

  std::mutex mutex;
  std::multimap<std::string, std::string, std::less<>> values;
};

}  // namespace

void aneDoubleInject(const char* list) {
  Faults& faults = Faults::get();
  const std::lock_guard lock(faults.mutex);
  faults.set(list);
}

bool faultStrikes(const char* name) {
  Faults& faults = Faults::get();
  const std::lock_guard lock(faults.mutex);
  const auto fault = faults.values.find(name);
  if (fault == faults.values.end()) return false;
  if (fault->second.empty()) return true;
  const long times = std::stol(fault->second);
  if (times > 0) fault->second = std::to_string(times - 1);
  return times > 0;
}

bool faultIs(const char* name, const char* value) {
  Faults& faults = Faults::get();
  const std::lock_guard lock(faults.mutex);
  const auto [first, last] = faults.values.equal_range(name);
  return std::any_of(first, last, [&](const auto& fault) { return fault.second == value; });
}

void hangIfAsked(const char* call) {
  if (!faultIs("hang", call)) return;
  censusAdd(aneHungCalls, 1);
  while (faultIs("hang", call)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  censusAdd(aneHungCalls, -1);
}

long faultNumber(const char* name, long byDefault) {
  Faults& faults = Faults::get();
  const std::lock_guard lock(faults.mutex);
  const auto fault = faults.values.find(name);
  return fault == faults.values.end() ? byDefault : std::stol(fault->second);
}
