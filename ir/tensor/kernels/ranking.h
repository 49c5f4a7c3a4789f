// Putting elements in order. NaN counts as the greatest, and equal elements keep their order.
#pragma once

#include <cstdint>

#include "milane/tensor.h"

namespace milane::ir {

/// The int32 indices along `axis` of the `count` least elements of `x`, in rising order, or of the
/// greatest in falling order. `axis` counts from 0, and has at least `count` elements.
Tensor rankedIndices(const Tensor& x, std::int64_t axis, std::int64_t count, bool isAscending);

}  // namespace milane::ir
