// Reductions over any set of axes. They read their operand once, in the order it is stored.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "ir/elements.h"
#include "ir/kernels/strided.h"

namespace milane::ir {

/// `shape` with size 1 at each of `axes`, which count from 0.
Shape collapsed(Shape shape, Ints axes);

/// Folds `term(element)` over `axes`, which keep size 1. Elements are read as `In`. `combine` is
/// associative and commutative, and `identity` does not affect it. Sums should be in double.
template <class In, class Total, class Term, class Combine>
Tensor reduce(const Tensor& x, Ints axes, Total identity, Term term, Combine combine) {
  const auto foldRow = [&](const In* in, int64_t length) {
    // Independent running totals let the processor overlap the steps.
    constexpr int64_t laneCount = 8;
    Total total = identity;
    int64_t i = 0;
    if (length >= laneCount) {
      std::array<Total, laneCount> lanes;
      lanes.fill(identity);
      for (; i + laneCount <= length; i += laneCount) {
        for (int64_t k = 0; k < laneCount; ++k) lanes[k] = combine(lanes[k], term(in[i + k]));
      }
      total = std::accumulate(lanes.begin(), lanes.end(), identity, combine);
    }
    for (; i < length; ++i) total = combine(total, term(in[i]));
    return total;
  };

  const Elements<In> input(x);
  Buffer<Total> result(collapsed(x.shape(), axes));
  std::ranges::fill(result, identity);
  forEachRow(x.shape(), denseStrides(x.shape()), broadcastStrides(result.shape(), x.shape()),
             [&](int64_t from, int64_t to, int64_t length, int64_t, int64_t resultStep) {
               const In* in = input.data() + from;
               Total* out = result.data() + to;
               if (resultStep == 0) {
                 *out = combine(*out, foldRow(in, length));
               } else {
                 for (int64_t i = 0; i < length; ++i) out[i] = combine(out[i], term(in[i]));
               }
             });
  return result.finish();
}

/// In fp64, with size 1 at `axes`. The mean of no elements is NaN.
Tensor mean(const Tensor& x, Ints axes);

/// `(x - mean) / sqrt(variance + epsilon)`, with both taken over `axes`, in fp32.
Tensor standardised(const Tensor& x, Ints axes, double epsilon);

}  // namespace milane::ir
