#include "passes/analysis/ranges/extent.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/tensor/elements.h"

namespace milane::passes {

Extent extentOf(const Tensor& tensor) {
  if (!ir::isFloat(tensor.dtype())) return {};
  // Without their signs, floats are ordered as their bits are, with NaN after infinity.
  constexpr std::int32_t infinity = 0x7F800000;
  std::int32_t finite = 0;
  std::int32_t highest = 0;
  int hasInfinity = 0;
  for (const float value : ir::Elements<float>(tensor)) {
    const std::int32_t bits = std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF;
    finite = std::max(finite, bits < infinity ? bits : 0);
    highest = std::max(highest, bits);
    hasInfinity |= bits == infinity;
  }
  return {std::bit_cast<float>(finite), hasInfinity != 0, highest > infinity};
}

double relativeError(const Tensor& expected, const Tensor& actual) {
  const ir::Elements<float> want(expected);
  const ir::Elements<float> have(actual);
  const std::int64_t count = want.size();
  double signal = 0;
  double noise = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const double value = want[i];
    signal += value * value;
    noise += (value - have[i]) * (value - have[i]);
  }
  if (noise == 0) return 0;
  if (!std::isfinite(noise)) return INFINITY;
  return std::sqrt(noise / std::max(signal, static_cast<double>(count) * 0x1p-28));
}

}  // namespace milane::passes
