// Elementwise loops. The function's parameter type says how the elements are read.
#pragma once

#include <algorithm>

#include "ir/elements.h"
#include "ir/kernels/strided.h"

namespace milane::ir {

/// `function(x[i])` for each element, read as `In`.
template <class In, class Function>
Tensor mapElements(const Tensor& x, Function function) {
  const Elements<In> in(x);
  Buffer<decltype(function(In{}))> out(x.shape());
  std::transform(in.begin(), in.end(), out.begin(), function);
  return out.finish();
}

/// `function(x[i], y[i])`, with both read as `In` and stretched to `shape`.
template <class In, class Function>
Tensor zipElements(const Tensor& x, const Tensor& y, const Shape& shape, Function function) {
  const Elements<In> left(x);
  const Elements<In> right(y);
  Buffer<decltype(function(In{}, In{}))> result(shape);
  auto* out = result.data();
  forEachRow(
      shape, broadcastStrides(x.shape(), shape), broadcastStrides(y.shape(), shape),
      [&](int64_t offsetA, int64_t offsetB, int64_t length, int64_t stepA, int64_t stepB) {
        // Each step is 0 or 1. Spelling the cases out lets the compiler vectorise them.
        const In* a = left.data() + offsetA;
        const In* b = right.data() + offsetB;
        if (stepA == 0) {
          out = std::transform(b, b + length, out, [&, s = *a](In v) { return function(s, v); });
        } else if (stepB == 0) {
          out = std::transform(a, a + length, out, [&, s = *b](In v) { return function(v, s); });
        } else {
          out = std::transform(a, a + length, b, out, function);
        }
      });
  return result.finish();
}

}  // namespace milane::ir
