// How near a model's outputs come to those of its source in fp32.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "milane/error.h"
#include "milane/tensor.h"

namespace milane {

struct OutputError {
  std::string name;
  /// The length of the difference as a share of that of the right output, so 0.01 is 1%. For
  /// integers and bools, the share of the elements that differ. It may be infinite.
  double error = 0;
};

/// One change that `compile` made to keep the answer.
struct AppliedCure {
  /// Such as "scaled down by 64, to stay within fp16".
  std::string what;
  /// The name of the value that it changed.
  std::string value;
  Position position;
};

/// What `compile` measured for one function, on the simulator of its target.
struct Accuracy {
  std::string function;
  /// The worst over all the inputs, for each output and state.
  std::vector<OutputError> outputs;
  /// How many sets of inputs there were, and whether `compile` made them up.
  int inputCount = 0;
  bool areInputsMadeUp = false;
  std::vector<AppliedCure> cures;
  /// Those that it was fixed to, unless they are the default ones.
  std::map<std::string, Shape, std::less<>> shapes{};
};

}  // namespace milane
