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

struct PassInfo {
  std::string_view name;
  std::string_view summary;
};

std::vector<PassInfo> listPasses();

/// One run of a pass on one function. Valid only during the call that receives it.
struct PassRun {
  std::string_view pass;
  double seconds = 0;
  /// Makes a program of the function as the pass left it.
  std::function<Program()> result;
};

struct PassOptions {
  /// Fixes inputs whose sizes are `?`. Those not named here take the model's default shapes.
  std::map<std::string, Shape, std::less<>> shapes{};
  /// If not empty, runs just these, once each and in this order.
  std::vector<std::string> only{};
  /// Runs the program before and after each pass, and throws an Error that names the pass and the
  /// value if the numbers differ by more than rounding explains.
  bool verify = false;
  /// What `verify` runs on. Any input that is not here gets seeded numbers.
  Tensors inputs{};
  std::function<void(const PassRun&)> afterEach{};
};

}  // namespace milane
