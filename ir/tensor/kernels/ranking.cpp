#include "ir/tensor/kernels/ranking.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/map.h"

namespace milane::ir {
namespace {

constexpr uint32_t signBit = 1U << 31;

/// Unsigned integers that compare as the elements do.
Tensor sortKeys(const Tensor& x) {
  if (!isFloat(x.dtype())) {
    return mapElements<int32_t>(x, [](int32_t n) { return static_cast<uint32_t>(n) ^ signBit; });
  }
  return mapElements<float>(x, [](float value) -> uint32_t {
    if (std::isnan(value)) return UINT32_MAX;
    const auto bits = std::bit_cast<uint32_t>(value);
    return value < 0 ? ~bits : bits | signBit;
  });
}

}  // namespace

Tensor rankedIndices(const Tensor& x, int64_t axis, int64_t count, bool isAscending) {
  Shape shape = x.shape();
  shape[axis] = count;
  Buffer<int32_t> result(std::move(shape));
  if (result.size() == 0) return result.finish();

  const Elements<uint32_t> keys(sortKeys(x));
  const AxisSplit split(x.shape(), axis);
  const uint32_t flip = isAscending ? 0 : UINT32_MAX;
  std::vector<uint64_t> line(split.size);  // Each key, above the index that breaks its ties.
  for (int64_t block = 0; block < split.outer; ++block) {
    for (int64_t column = 0; column < split.inner; ++column) {
      const uint32_t* in = keys.data() + block * split.size * split.inner + column;
      for (int64_t i = 0; i < split.size; ++i) {
        line[i] = uint64_t{in[i * split.inner] ^ flip} << 32 | static_cast<uint64_t>(i);
      }
      std::nth_element(line.begin(), line.begin() + count, line.end());
      std::sort(line.begin(), line.begin() + count);
      int32_t* out = result.data() + block * count * split.inner + column;
      for (int64_t i = 0; i < count; ++i) out[i * split.inner] = static_cast<int32_t>(line[i]);
    }
  }
  return result.finish();
}

}  // namespace milane::ir
