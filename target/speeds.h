// How fast each chip is recorded to be.
#pragma once

#include <string_view>
#include <vector>

#include "milane/chip.h"

namespace milane::target {

/// A published measurement that estimates rest on.
struct Figure {
  /// Stable across releases, such as "weight_stream". Values change as measurements appear.
  std::string_view name;
  double value = 0;
  std::string_view unit;
  /// The nearest chip that has one, if the target has none.
  Chip measuredOn = Chip::m1;
};

std::vector<Figure> figuresFor(Chip target);

/// The figures of `figuresFor`, in operations, bytes and seconds.
struct Speeds {
  double convolutionRate, matrixRate;
  double weightRate, activationRate;
  double dispatch;
  /// A larger tensor goes through memory.
  double onChipBytes;
};

Speeds speedsOf(Chip chip);

}  // namespace milane::target
