// How the ANE reads and writes fp16. Every other rule of the simulator stands on these two.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "milane/tensor.h"

namespace milane::target::sim {

/// The bits of an fp16 number.
using Bits = std::uint16_t;

inline constexpr Bits infinityBits = 0x7C00;
inline constexpr Bits signBit = 0x8000;

/// The highest exponent is one like any other, so infinity is 65536 and a NaN is more. There is no
/// minus zero.
inline float read(Bits bits) {
  const std::int32_t magnitude = bits & ~signBit;
  const float value = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                                        : std::bit_cast<float>((magnitude << 13) + (112 << 23));
  return bits > signBit ? -value : value;
}

/// The nearest fp16 number, with ties away from zero. NaN and minus zero become zero.
inline Bits round16(float value) {
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t magnitude = bits & 0x7FFFFFFF;
  constexpr std::int32_t leastNormal = 113 << 23;
  const float small = std::bit_cast<float>(std::min(magnitude, leastNormal));
  const std::int32_t subnormal = (static_cast<std::int32_t>(small * 0x1p25F) + 1) >> 1;
  const std::int32_t normal = std::min<int>((magnitude - (112 << 23) + 0x1000) >> 13, infinityBits);
  const std::int32_t rounded = magnitude < leastNormal ? subnormal : normal;
  const bool isZero = rounded == 0 || magnitude > 0x7F800000;
  return static_cast<Bits>(isZero ? 0 : rounded | ((bits >> 16) & signBit));
}

inline Bits round16(double value) {
  // Cutting digits off, unlike rounding them, cannot carry a number up to a tie.
  constexpr std::uint64_t digitsOfFloat = ~std::uint64_t{0} << 29;
  const auto cut = std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & digitsOfFloat);
  return round16(static_cast<float>(cut));
}

/// `value` as the next op sees it, once it is written.
inline double written(double value) { return read(round16(value)); }

/// The elements of an fp16 tensor. They live as long as it does.
inline const Bits* bitsOf(const Tensor& x) {
  return reinterpret_cast<const Bits*>(x.bytes().data());
}

/// `read` for each element, as fp32. A tensor that is not fp16 is first rounded to it.
Tensor readAll(const Tensor& x);
/// `round16` for each element of an fp32 or fp64 tensor.
Tensor roundAll(const Tensor& x);

}  // namespace milane::target::sim
