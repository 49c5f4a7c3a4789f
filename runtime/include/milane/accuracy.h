// How near a model's outputs come to those of its source in fp32.
#pragma once

#include <string>

namespace milane {

struct OutputError {
  std::string name;
  /// The length of the difference as a share of that of the right output, so 0.01 is 1%. For
  /// integers and bools, the share of the elements that differ. It may be infinite.
  double error = 0;
};

}  // namespace milane
