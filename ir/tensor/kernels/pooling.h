// Pooling. A window is a box, so it is reduced one axis at a time.
#pragma once

#include <algorithm>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/sliding.h"
#include "ir/tensor/kernels/strided.h"
#include "support/parallel.h"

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
    Buffer<float> result(std::move(shape), Unfilled{});
    const int64_t inner = split.inner;
    std::vector<IndexRange> taps(result.size() == 0 ? 0 : axis.output);
    for (int64_t i = 0; i < std::ssize(taps); ++i) taps[i] = axis.tapsInside(i);

    parallelItems(taps.empty() ? 0 : split.outer, split.size * inner, [&, axis](int64_t block) {
      const float* const in = input.data() + block * split.size * inner;
      float* out = result.data() + block * axis.output * inner;
      for (int64_t window = 0; window < axis.output; ++window, out += inner) {
        const auto [first, last] = taps[window];
        if (inner == 1) {
          float total = identity;
          for (int64_t tap = first; tap < last; ++tap)
            total = combine(total, in[axis.position(window, tap)]);
          *out = total;
          continue;
        }
        std::fill_n(out, inner, identity);
        for (int64_t tap = first; tap < last; ++tap) {
          std::transform(out, out + inner, in + axis.position(window, tap) * inner, out, combine);
        }
      }
    });
    x = result.finish();
  }
  return x;
}

}  // namespace milane::ir
