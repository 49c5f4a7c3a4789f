// What a fuzz target defines. docs/testing.md says how to run one.
#pragma once

#include <cstdlib>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

namespace milane::fuzz {

using Random = std::minstd_rand;

struct Target {
  /// The inputs to start from.
  std::vector<std::string> (*seeds)();
  /// Returns whether the product accepted `input`. An exception that escapes is a finding.
  bool (*run)(std::string_view input);
  /// Optional: a change that keeps the format intact. libFuzzer's own are used as well.
  void (*mutate)(std::string& input, Random& random) = nullptr;
};

/// Each file in tests/fuzz/ defines it.
extern const Target target;

/// Ends the process with a finding unless `holds`.
template <class... Args>
void require(bool holds, fmt::format_string<Args...> problem, Args&&... args) {
  if (holds) return;
  fmt::print(stderr, "{}\n", fmt::format(problem, std::forward<Args>(args)...));
  std::abort();
}

}  // namespace milane::fuzz
