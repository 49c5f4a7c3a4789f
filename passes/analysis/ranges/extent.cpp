#include "passes/analysis/ranges/extent.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/convert.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::passes {
namespace {

using namespace ir;

/// `typical` is the sum of the squares.
Extent extentOfRun(const float* values, int64_t count) {
  return vectorised([=](auto) {
    // Without their signs, floats are ordered as their bits are, with NaN after infinity.
    constexpr std::int32_t infinity = 0x7F800000;
    std::int32_t finite = 0, positive = 0, any = 0, hasInfinity = 0;
    for (int64_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<std::int32_t>(values[i]);
      const std::int32_t magnitude = bits & 0x7FFFFFFF;
      const std::int32_t isFinite = -static_cast<std::int32_t>(magnitude < infinity);
      finite = std::max(finite, magnitude & isFinite);
      positive = std::max(positive, bits & isFinite);
      any = std::max(any, magnitude);
      hasInfinity |= static_cast<std::int32_t>(magnitude == infinity);
    }
    const auto squared = [=](int64_t i) {
      const double value = std::abs(values[i]) < INFINITY ? values[i] : 0;
      return value * value;
    };
    return Extent{std::bit_cast<float>(finite), std::bit_cast<float>(positive),
                  foldInLanes(count, 0.0, squared, std::plus()), hasInfinity != 0, any > infinity};
  });
}

}  // namespace

void Extent::include(const Extent& other) {
  largest = std::max(largest, other.largest);
  highest = std::max(highest, other.highest);
  typical = std::max(typical, other.typical);
  hasInfinity |= other.hasInfinity;
  hasNan |= other.hasNan;
}

Extent extentOf(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if ((dtype != fp16 && dtype != fp32) || tensor.size() == 0) return {};
  const int64_t width = bitWidth(dtype) / 8;
  const int64_t piece = Deferred::of(tensor) ? pieceBytes(tensor) / width : elementsPerTask;
  std::vector<Extent> parts((tensor.size() + piece - 1) / piece);
  parallelRanges(tensor.size(), piece, [&](int64_t first, int64_t last) {
    const int64_t count = last - first;
    std::vector<float> scratch(Deferred::of(tensor) ? count : 0), wide(dtype == fp16 ? count : 0);
    const std::byte* bytes =
        scratch.empty() ? tensor.bytes().data() + first * width
                        : readBytes(tensor, first * width,
                                    std::as_writable_bytes(std::span(scratch)).first(count * width))
                              .data();
    if (dtype == fp16) {
      convertElements(fp16, bytes, fp32, reinterpret_cast<std::byte*>(wide.data()), count);
    }
    parts[first / piece] =
        extentOfRun(dtype == fp16 ? wide.data() : reinterpret_cast<const float*>(bytes), count);
  });
  Extent whole;
  double squares = 0;
  for (const Extent& part : parts) {
    whole.include(part);
    squares += part.typical;
  }
  whole.typical = std::sqrt(squares / static_cast<double>(tensor.size()));
  return whole;
}

double errorOf(const Tensor& expected, const Tensor& actual) {
  if (expected.size() != actual.size()) return INFINITY;
  if (expected.size() == 0) return 0;
  if (expected.dtype() == DType::string) return expected == actual ? 0 : 1;
  if (!isFloat(expected.dtype())) {
    const Elements<int64_t> want(expected), have(actual);
    int64_t wrong = 0;
    for (int64_t i = 0; i < want.size(); ++i) wrong += want[i] != have[i];
    return static_cast<double>(wrong) / static_cast<double>(want.size());
  }
  const Elements<float> want(expected), have(actual);
  double signal = 0, noise = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    const double value = want[i];
    if (std::isfinite(value)) {
      signal += value * value;
      noise += (value - have[i]) * (value - have[i]);
    } else if (std::isinf(value) && !(std::copysign(1.0, value) * have[i] >= -maskedScore)) {
      return INFINITY;
    }
  }
  if (noise == 0) return 0;
  if (!std::isfinite(noise)) return INFINITY;
  // Zeros set no scale of their own.
  const double least = static_cast<double>(want.size()) * smallestNormalHalf * smallestNormalHalf;
  return std::sqrt(noise / (signal > 0 ? signal : least));
}

std::string percentText(double error) {
  if (std::isinf(error)) return "infinitely much";
  return error < 0.1 ? fmt::format("{:.2g}%", error * 100) : fmt::format("{:.0f}%", error * 100);
}

}  // namespace milane::passes
