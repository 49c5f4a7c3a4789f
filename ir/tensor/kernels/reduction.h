// Reductions over any set of axes. They read their operand once, in the order it is stored.
#pragma once

#include <algorithm>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"
#include "ir/tensor/kernels/vectors.h"

namespace milane::ir {

/// `shape` with size 1 at each of `axes`, which count from 0.
Shape collapsed(Shape shape, Ints axes);

/// Folds `term(element)` over `axes`, which keep size 1. Elements are read as `In`. `combine` is
/// associative and commutative, and `identity` does not affect it. Sums should be in double.
template <class In, class Total, class Term, class Combine>
Tensor reduce(const Tensor& x, Ints axes, Total identity, Term term, Combine combine) {
  const auto foldRow = [&](const In* in, int64_t length) {
    return foldInLanes(length, identity, [&](int64_t i) { return term(in[i]); }, combine);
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
/// The same for each run of `size` elements, which is not 0. While a run is in the cache, it is
/// also scaled by `gamma` and shifted by `beta`, unless they are null.
Tensor standardisedRows(const Tensor& x, int64_t size, double epsilon, const float* gamma = nullptr,
                        const float* beta = nullptr);

}  // namespace milane::ir
