#include "ir/tensor/kernels/small_float.h"

#include <algorithm>
#include <cmath>

namespace milane::ir {
namespace {

struct Format {
  int exponentBits;
  int fractionBits;
  bool hasInfinity = true;

  int lowestExponent() const { return 2 - (1 << (exponentBits - 1)); }
  unsigned signBit() const { return 1U << (exponentBits + fractionBits); }
  /// The first pattern after the finite values: infinity if there is one, else NaN.
  unsigned overflow() const { return signBit() - (hasInfinity ? 1U << fractionBits : 1U); }
  unsigned nan() const { return overflow() | 1U << (fractionBits - 1); }
};

Format formatOf(DType dtype) {
  switch (dtype) {
    case DType::fp8e4m3fn: return {4, 3, false};
    case DType::fp8e5m2: return {5, 2};
    case DType::bf16: return {8, 7};
    default: return {5, 10};
  }
}

}  // namespace

double decodeSmallFloat(DType dtype, std::uint16_t bits) {
  const Format format = formatOf(dtype);
  const unsigned magnitude = bits & (format.signBit() - 1);
  double value = NAN;
  if (magnitude < format.overflow()) {
    const int steps = std::max(static_cast<int>(magnitude >> format.fractionBits) - 1, 0);
    value = std::ldexp(magnitude - (steps << format.fractionBits),
                       format.lowestExponent() + steps - format.fractionBits);
  } else if (magnitude == format.overflow() && format.hasInfinity) {
    value = INFINITY;
  }
  return bits & format.signBit() ? -value : value;
}

std::uint16_t encodeSmallFloat(DType dtype, double value) {
  const Format format = formatOf(dtype);
  const unsigned sign = std::signbit(value) ? format.signBit() : 0;
  if (std::isnan(value)) return sign | format.nan();
  if (std::isinf(value)) return sign | format.overflow();
  if (value == 0) return sign;
  // Patterns are in the order of their values, so a significand that rounds up carries by itself.
  const int exponent = std::max(std::ilogb(value), format.lowestExponent());
  const double significand = std::rint(std::ldexp(std::abs(value), format.fractionBits - exponent));
  const unsigned magnitude = static_cast<unsigned>(significand) +
                             ((exponent - format.lowestExponent()) << format.fractionBits);
  return sign | std::min(magnitude, format.overflow());
}

}  // namespace milane::ir
