// The forms in which `compress` stores a weight.
#pragma once

#include <string_view>

#include "milane/export.h"

namespace milane {

enum class WeightForm {
  unchanged,
  /// With a scale for each output channel.
  int8,
  // Indices of so many bits, into a palette for each group of output channels.
  palette8,
  palette6,
  palette4,
  /// One of the above for each weight, for the smallest model within the tolerance.
  automatic,
};

/// Its name above, but "auto" for the last.
MILANE_API std::string_view toString(WeightForm form);

}  // namespace milane
