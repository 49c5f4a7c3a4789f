// Steering and watching the passes that `optimize` and `compile` run.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane {

/// One run of a pass on one function. Valid only during the call that receives it.
struct PassRun {
  std::string_view pass;
  double seconds = 0;
  /// Makes a program of the function as the pass left it.
  std::function<Program()> result;
};

/// One rewrite by a pattern. Valid only during the call that receives it.
struct PatternRun {
  std::string_view pass;
  std::string_view pattern;
  /// Of the op that it started from.
  Position position;
};

/// For finding a fault, or for a model that the usual limits do not suit. `listPasses` gives the
/// names of passes, patterns and settings, which may change with any release.
struct PassOptions {
  /// If not empty, runs just these, once each and in this order.
  std::vector<std::string> only{};
  /// Runs the program before and after each pass, and throws an Error that names the pass and the
  /// value if the numbers differ by more than rounding explains.
  bool verify = false;
  /// What `verify` runs on. Any input that is not here gets seeded numbers.
  Tensors verifyInputs{};
  /// Called after each pass, whether or not it changed anything.
  std::function<void(const PassRun&)> afterEach{};
  /// By name, as in `{{"unrolled-steps", 128}}`.
  std::map<std::string, std::int64_t, std::less<>> settings{};
  /// These patterns are never applied.
  std::vector<std::string> disabledPatterns{};
  /// Called after each rewrite by a pattern.
  std::function<void(const PatternRun&)> onPattern{};
};

struct PassInfo {
  struct Setting {
    std::string_view name;
    std::string_view meaning;
    std::int64_t byDefault = 0;
  };

  std::string_view name;
  std::string_view summary;
  std::vector<Setting> settings{};
  /// In alphabetical order.
  std::vector<std::string_view> patterns{};
};

MILANE_API std::vector<PassInfo> listPasses();

}  // namespace milane
