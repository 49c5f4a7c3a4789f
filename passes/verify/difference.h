// How far two tensors that should agree are apart.
#pragma once

#include "milane/tensor.h"

namespace milane::passes {

struct Difference {
  /// The largest gap, as a share of the largest finite magnitude in `expected`. Infinite if
  /// integers differ at all, or if a value has stopped being finite.
  double relative = 0;
  /// The two elements with that gap.
  double expected = 0, actual = 0;
};

/// The tensors are numeric or bool, and have as many elements. Where `expected` is NaN, any value
/// will do, and where it is infinite, so will a finite one of its sign that is the largest there.
Difference differenceOf(const Tensor& expected, const Tensor& actual);

}  // namespace milane::passes
