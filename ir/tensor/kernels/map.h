// Elementwise loops. Several threads may call the function at once.
#pragma once

#include <algorithm>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::ir {

/// `count` neighbouring elements of a result, from `at` on, and where the operands of the first one
/// are. Each step is 1, or 0 for an operand that is stretched.
struct ElementRun {
  int64_t at, count, atA, stepA, atB, stepB;
};

/// Covers `shape`, to which `a` and `b` broadcast, on several threads.
void forEachElementRun(Ints a, Ints b, Ints shape,
                       llvm::function_ref<void(const ElementRun&)> visit);

/// `function(x[i])` for each element, read as `In`.
template <class In, class Function>
Tensor mapElements(const Tensor& x, Function function) {
  const Elements<In> in(x);
  Buffer<decltype(function(In{}))> out(x.shape(), Unfilled{});
  parallelRanges(in.size(), elementsPerTask, [&](int64_t first, int64_t last) {
    std::transform(in.begin() + first, in.begin() + last, out.begin() + first, function);
  });
  return out.finish();
}

/// The same for a function that is inline, has no branches and is dear enough to want the widest
/// vectors.
template <float (*function)(float)>
Tensor mapFloats(const Tensor& x) {
  const Elements<float> elements(x);
  Buffer<float> result(x.shape(), Unfilled{});
  parallelRanges(elements.size(), elementsPerTask, [&](int64_t first, int64_t last) {
    vectorised([=, in = elements.data(), out = result.data()](auto) {
      for (int64_t i = first; i < last; ++i) out[i] = function(in[i]);
    });
  });
  return result.finish();
}

/// `function(x[i], y[i])`, with both read as `In` and stretched to `shape`.
template <class In, class Function>
Tensor zipElements(const Tensor& x, const Tensor& y, const Shape& shape, Function function) {
  const Elements<In> left(x);
  const Elements<In> right(y);
  Buffer<decltype(function(In{}, In{}))> result(shape, Unfilled{});
  forEachElementRun(x.shape(), y.shape(), shape, [&](const ElementRun& run) {
    // Spelling the cases out lets the compiler vectorise them.
    const In* a = left.data() + run.atA;
    const In* b = right.data() + run.atB;
    auto* out = result.data() + run.at;
    if (run.stepA == 0 && run.stepB == 0) {
      std::fill_n(out, run.count, function(*a, *b));
    } else if (run.stepA == 0) {
      std::transform(b, b + run.count, out, [=, s = *a](In v) { return function(s, v); });
    } else if (run.stepB == 0) {
      std::transform(a, a + run.count, out, [=, s = *b](In v) { return function(v, s); });
    } else {
      std::transform(a, a + run.count, b, out, function);
    }
  });
  return result.finish();
}

}  // namespace milane::ir
