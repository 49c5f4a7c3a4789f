// The measurements behind an Estimate.
#pragma once

#include <string_view>
#include <vector>

#include "milane/chip.h"

namespace milane::tools {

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

}  // namespace milane::tools
