// What fp16 can hold.
#pragma once

#include "milane/tensor.h"

namespace milane::ir {

inline constexpr double largestHalf = 65504;
/// The least magnitude that rounds to an fp16 infinity.
inline constexpr double halfOverflow = 65520;
inline constexpr double smallestNormalHalf = 0x1p-14;
inline constexpr double smallestHalf = 0x1p-24;
/// What Apple advises for a mask: it leaves nothing after `softmax`, with room left to add a score.
inline constexpr double maskedScore = -40000;

/// An epsilon or a bound as an fp16 scalar. It stays finite, since a bound of FLT_MAX means "none",
/// and away from zero, since an epsilon is there to keep a divisor from it.
Tensor settingInHalf(const Tensor& setting);

// These leave a deferred tensor without its elements.

/// A finite element of the fp32 tensor `x` would become an fp16 infinity.
bool overflowsHalf(const Tensor& x);
/// The fp32 tensor `x` is not all zeros, and no element of it keeps eight bits in fp16.
bool vanishesInHalf(const Tensor& x);
/// `x` is fp16, and holds an infinity.
bool hasHalfInfinity(const Tensor& x);
/// `x` is fp16 or fp32, and holds an infinity or NaN.
bool hasNonFinite(const Tensor& x);

}  // namespace milane::ir
