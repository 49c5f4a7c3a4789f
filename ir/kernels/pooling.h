// Pooling. A window is a box, so it is reduced one axis at a time.
#pragma once

#include <algorithm>

#include "ir/elements.h"
#include "ir/kernels/sliding.h"
#include "ir/kernels/strided.h"

namespace milane::ir {

/// Folds the elements of each window, leaving padding out, with an associative and commutative
/// `combine` that `identity` does not affect. The result is fp32.
template <class Combine>
Tensor pool(Tensor x, const Sliding& axes, float identity, Combine combine) {
  int64_t number = 2;
  for (const SlidingAxis& axis : axes) {
    const Elements<float> input(x);
    const AxisSplit split(x.shape(), number);
    Shape shape = x.shape();
    shape[number++] = axis.output;
    Buffer<float> result(std::move(shape));
    std::ranges::fill(result, identity);
    std::vector<IndexRange> taps(result.size() == 0 ? 0 : axis.output);
    for (int64_t i = 0; i < std::ssize(taps); ++i) taps[i] = axis.tapsInside(i);

    const float* block = input.data();
    for (float* out = result.begin(); out != result.end(); block += split.size * split.inner) {
      for (int64_t window = 0; window < axis.output; ++window, out += split.inner) {
        for (int64_t tap = taps[window].first; tap < taps[window].last; ++tap) {
          const float* in = block + axis.position(window, tap) * split.inner;
          std::transform(out, out + split.inner, in, out, combine);
        }
      }
    }
    x = result.finish();
  }
  return x;
}

}  // namespace milane::ir
