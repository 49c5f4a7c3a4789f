// Steering and watching the passes that `optimize` and `compile` run.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "milane/program.h"
#include "milane/tensor.h"

namespace milane {

/// Sizes for inputs that have a `?`, by name.
using InputShapes = std::map<std::string, Shape, std::less<>>;

/// One run of a pass on one function. Valid only during the call that receives it.
struct PassRun {
  std::string_view pass;
  double seconds = 0;
  /// Makes a program of the function as the pass left it.
  std::function<Program()> result;
};

/// For finding a fault. The names of the passes may change with any release.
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
};

}  // namespace milane
