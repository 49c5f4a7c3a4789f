// How far a tensor's elements reach.
#pragma once

#include "ir/tensor/half.h"

namespace milane::passes {

struct Extent {
  /// The largest finite magnitude.
  double largest = 0;
  bool hasInfinity = false;
  bool hasNan = false;

  bool fitsHalf() const { return largest < ir::halfOverflow && !hasInfinity && !hasNan; }
};

/// Empty unless `tensor` holds floats.
Extent extentOf(const Tensor& tensor);

/// The root mean square of `actual - expected` as a share of that of `expected`, or of fp16's least
/// normal number if that is more. Infinite if `actual` is not finite; `expected` is.
double relativeError(const Tensor& expected, const Tensor& actual);

}  // namespace milane::passes
