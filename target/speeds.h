// How fast each chip is recorded to be.
#pragma once

#include "milane/chip.h"

namespace milane::passes {

/// The figures of `figuresFor`, in operations, bytes and seconds.
struct Speeds {
  double convolutionRate, matrixRate;
  double weightRate, activationRate;
  double dispatch;
  /// A larger tensor goes through memory.
  double onChipBytes;
};

Speeds speedsOf(Chip chip);

}  // namespace milane::passes
