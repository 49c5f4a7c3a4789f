#include "ir/tensor/half.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/vectors.h"

namespace milane::ir {
namespace {

constexpr std::int16_t halfInfinity = 0x7C00;
constexpr auto floatInfinity = std::bit_cast<std::int32_t>(HUGE_VALF);

/// Without its sign, some element's bits are from `least` to `most`. They order as magnitudes do.
template <class Bits>
bool hasMagnitude(const Tensor& x, Bits least, Bits most = std::numeric_limits<Bits>::max()) {
  return anyRun(x, [=](std::span<const std::byte> run) {
    return vectorised([=](auto) {
      const auto* bits = reinterpret_cast<const Bits*>(run.data());
      Bits found = 0;  // No early exit, so that it vectorises.
      for (std::size_t i = 0; i < run.size() / sizeof(Bits); ++i) {
        const Bits magnitude = bits[i] & std::numeric_limits<Bits>::max();
        found |= static_cast<Bits>(magnitude >= least) & static_cast<Bits>(magnitude <= most);
      }
      return found != 0;
    });
  });
}

}  // namespace

Tensor settingInHalf(const Tensor& setting) {
  const double value = Elements<double>(setting)[0];
  if (value == 0 || !std::isfinite(value)) return scalarTensor(fp16, value);
  const double magnitude = std::clamp(std::abs(value), smallestHalf, largestHalf);
  return scalarTensor(fp16, std::copysign(magnitude, value));
}

bool overflowsHalf(const Tensor& x) {
  return hasMagnitude(x, std::bit_cast<std::int32_t>(float{halfOverflow}), floatInfinity - 1);
}

bool vanishesInHalf(const Tensor& x) {
  return !hasMagnitude(x, std::bit_cast<std::int32_t>(0x1p-16F)) && hasMagnitude(x, 1);
}

bool hasHalfInfinity(const Tensor& x) {
  return x.dtype() == fp16 && hasMagnitude(x, halfInfinity, halfInfinity);
}

bool hasNonFinite(const Tensor& x) {
  if (x.dtype() == fp16) return hasMagnitude(x, halfInfinity);
  return x.dtype() == fp32 && hasMagnitude(x, floatInfinity);
}

}  // namespace milane::ir
