// Everything that training changes, which is what a checkpoint holds.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "milane/tensor.h"

namespace milane::runtime {

/// A loss scale enters the program as fp16, so it is a normal number there.
inline constexpr double lowestLossScale = 0x1p-14;
inline constexpr double highestLossScale = 0x1p15;

inline bool isLossScale(double scale) {
  int exponent = 0;
  return scale >= lowestLossScale && scale <= highestLossScale &&
         std::frexp(scale, &exponent) == 0.5;
}

struct MasterWeight {
  Shape shape;
  std::vector<float> values;
  /// The optimiser's running averages, in the order of `momentNames`.
  std::vector<std::vector<float>> moments;
};

struct Progress {
  std::map<std::string, MasterWeight> weights;
  std::int64_t steps = 0;
  /// Steps that were not skipped.
  std::int64_t updates = 0;
  /// Updates since a gradient overflowed or the loss scale was due to grow.
  std::int64_t steadySteps = 0;
  double lossScale = 1;
  /// Seeds the random ops of the next step.
  std::uint64_t randomState = 0;
};

}  // namespace milane::runtime
