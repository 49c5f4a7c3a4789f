// How far a tensor's elements reach, and how far they are from what they should be.
#pragma once

#include <string>

#include "ir/tensor/half.h"

namespace milane::passes {

struct Extent {
  /// The largest finite magnitude, and the largest finite element if it is above 0.
  double largest = 0, highest = 0;
  /// The root mean square of the finite elements.
  double typical = 0;
  bool hasInfinity = false;
  bool hasNan = false;

  bool fitsHalf() const { return largest < ir::halfOverflow && !hasInfinity && !hasNan; }
  /// Takes in those of another run.
  void include(const Extent& other);
};

/// Empty unless `tensor` holds floats. A deferred tensor stays without its elements.
Extent extentOf(const Tensor& tensor);

/// For floats, the length of `actual - expected` as a share of that of `expected`. Any value will
/// do for a NaN, and an infinity may be the largest number of its sign; other than that, a value
/// that is finite on one side only makes the error infinite. For other types, the share of the
/// elements that differ.
double errorOf(const Tensor& expected, const Tensor& actual);

/// "0.31%", "12%" or "infinitely much".
std::string percentText(double error);

}  // namespace milane::passes
