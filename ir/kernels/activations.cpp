#include "ir/kernels/activations.h"

#include <algorithm>
#include <vector>

#include "ir/elements.h"
#include "ir/kernels/strided.h"

namespace milane::ir {

Tensor softmax(const Tensor& x, int64_t axis) {
  const Elements<float> input(x);
  Buffer<float> result(x.shape());
  if (result.size() == 0) return result.finish();
  const AxisSplit split(x.shape(), axis);
  // One running value for each inner position keeps every loop contiguous.
  std::vector<float> highest(split.inner);
  std::vector<double> sum(split.inner);
  const auto forEachElement = [&](auto visit) {
    for (int64_t k = 0; k < split.size; ++k) {
      for (int64_t i = 0; i < split.inner; ++i) visit(k * split.inner + i, i);
    }
  };
  for (int64_t block = 0; block < split.outer; ++block) {
    const float* in = input.data() + block * split.size * split.inner;
    float* out = result.data() + block * split.size * split.inner;
    std::ranges::fill(highest, -INFINITY);
    std::ranges::fill(sum, 0);
    forEachElement([&](int64_t at, int64_t i) { highest[i] = std::max(highest[i], in[at]); });
    forEachElement(
        [&](int64_t at, int64_t i) { sum[i] += out[at] = std::exp(in[at] - highest[i]); });
    forEachElement([&](int64_t at, int64_t i) { out[at] /= static_cast<float>(sum[i]); });
  }
  return result.finish();
}

}  // namespace milane::ir
