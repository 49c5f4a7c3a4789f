// `exp` and its relatives in fp32, without the branches and calls that keep libm's from being
// vectorised. They also give the same bytes on every system. The polynomials are least-squares fits
// of the relative error at Chebyshev points.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace milane::ir {

/// `first + x * (second + x * ...)`.
template <class... Higher>
float polynomial(float x, float first, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return first;
  } else {
    return first + x * polynomial(x, higher...);
  }
}

/// `2^n * exp(r)`, where `x` is `n * log(2) + r` and `r` is small.
inline float exponential(float x) {
  // The result is infinite above 89. It is 0 below -104, which `isZero` makes so without the slow
  // way through subnormal numbers. NaN passes both tests.
  const bool isZero = x < -104;
  const float bounded = x > 89 ? 89 : isZero ? 0 : x;
  constexpr float rounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float shifted = bounded * 1.44269504F + rounder;
  const float n = shifted - rounder;
  // log(2) is in two parts, the first so short that its product is exact.
  const float r = (bounded - n * 0.693359375F) + n * 2.12194440e-4F;
  const float tail =
      polynomial(r, 0.5F, 0.166665778F, 0.0416669436F, 0.0083631305F, 0.00138938322F);
  // 2^n may be beyond fp32 where the result is not, so it is applied in halves.
  const std::uint32_t biased =
      std::bit_cast<std::uint32_t>(shifted) - std::bit_cast<std::uint32_t>(rounder) + 2 * 127;
  const auto power = [](std::uint32_t exponent) { return std::bit_cast<float>(exponent << 23); };
  const float result = (1 + (r + r * r * tail)) * power(biased / 2) * power(biased - biased / 2);
  return isZero ? 0 : result;
}

inline float hyperbolicTangent(float x) {
  const float size = std::abs(x);
  const float s = x * x;
  const float near = size + size * s *
                                polynomial(s, -0.333333284F, 0.133327574F, -0.0538493507F,
                                           0.0209908765F, -0.0060887197F);
  const float far = 1 - 2 / (exponential(2 * size) + 1);
  return std::copysign(size < 0.625F ? near : far, x);
}

/// `erfc`. Far out, its relative error is that of `x * x` times `x * x`.
inline float complementaryError(float x) {
  const float t = 2 / (2 + std::abs(x));
  const float tail =
      t * exponential(-x * x) *
      polynomial(t - 0.5F, 0.510791361F, 0.68716085F, 0.558939099F, 0.145749763F, -0.171870723F,
                 -0.103148878F, 0.0954743475F, 0.0490461774F, -0.0601549409F);
  return x < 0 ? 2 - tail : tail;
}

/// `erf`.
inline float errorFunction(float x) {
  const float size = std::abs(x);
  const float near =
      size * polynomial(x * x, 1.12837911F, -0.37612626F, 0.112835824F, -0.0268536918F,
                        0.00518809911F, -0.000800818903F, 7.84725926e-05F);
  const float far = 1 - complementaryError(size);
  return std::copysign(size < 1 ? near : far, x);
}

}  // namespace milane::ir
