// Ops whose result depends on where each element stands: running sums, bands and positions.
#include <algorithm>

#include "ir/ops/elementwise.h"

namespace milane::ir {
namespace {

Type inferCumsum(const Call& call) {
  call.axis("axis", call.rank("x"));
  return call.type("x");
}

template <class Element, class Total>
Tensor runningSums(const Call& call) {
  const Elements<Element> x(call.tensor("x"));
  const AxisSplit split(x.shape(), call.axis("axis", call.rank("x")));
  const bool isExclusive = call.flag("exclusive");
  const bool isReversed = call.flag("reverse");
  Buffer<Element> result(x.shape());
  std::vector<Total> totals;
  for (int64_t block = 0; block < x.size(); block += split.size * split.inner) {
    totals.assign(split.inner, 0);
    for (int64_t step = 0; step < split.size; ++step) {
      const int64_t row = block + (isReversed ? split.size - 1 - step : step) * split.inner;
      for (int64_t i = 0; i < split.inner; ++i) {
        const Total before = totals[i];
        totals[i] += x[row + i];
        result[row + i] = static_cast<Element>(isExclusive ? before : totals[i]);
      }
    }
  }
  return result.finish();
}

Tensor evaluateCumsum(const Call& call) {
  return isFloat(call.dtype("x")) ? runningSums<float, double>(call)
                                  : runningSums<int64_t, int64_t>(call);
}

Tensor evaluateBandPart(const Call& call) {
  const Tensor& x = call.tensor("x");
  const int64_t rows = x.shape().end()[-2];
  const int64_t columns = x.shape().back();
  const int64_t lower = call.integer("lower") < 0 ? rows : call.integer("lower");
  const int64_t upper = call.integer("upper") < 0 ? columns : call.integer("upper");
  const int64_t width = byteSize(x.dtype(), 1);
  RawBuffer result(x.dtype(), x.shape());
  for (int64_t line = 0; line * columns < result.size(); ++line) {
    const int64_t row = line % rows;
    const int64_t first = std::clamp<int64_t>(row - lower, 0, columns);
    const int64_t last = std::min(row + upper + 1, columns);
    const int64_t offset = (line * columns + first) * width;
    std::copy_n(x.bytes().data() + offset, (last - first) * width, result.bytes() + offset);
  }
  return result.finish();
}

Type inferNonZero(const Call& call) {
  const int64_t count =
      call.isKnown("x") ? std::ranges::count(Elements<bool>(call.tensor("x")), true) : unknownSize;
  return {int32, {count, call.rank("x")}};
}

Tensor evaluateNonZero(const Call& call) {
  const Elements<bool> x(call.tensor("x"));
  const Shape strides = denseStrides(x.shape());
  Buffer<int32_t> result(call.resultShape());
  int32_t* out = result.data();
  for (int64_t i = 0; i < x.size(); ++i) {
    if (!x[i]) continue;
    int64_t rest = i;
    for (int64_t stride : strides) {
      *out++ = static_cast<int32_t>(rest / stride);
      rest %= stride;
    }
  }
  return result.finish();
}

}  // namespace

void declareScanningOps(OpTable& ops) {
  ops.declare(Op::cumsum,
              "Running sums along `axis`, from its end if `reverse`. With `exclusive`, each sum "
              "leaves out the element at its own place.")
      .where(T, numbers)
      .param(input("x", T))
      .param(scalar("axis", int32).byDefault(int64_t{0}).as(Role::axisNumbers))
      .param(flag("exclusive", false))
      .param(flag("reverse", false))
      .infer(inferCumsum)
      .evaluate(evaluateCumsum)
      .axes(AxisRule::aligned);

  ops.declare(Op::band_part,
              "Keeps the main diagonal of the last two axes, `lower` diagonals below it and "
              "`upper` above it, and zeroes the rest. A negative count keeps them all.")
      .where(T, numbersAndBool)
      .param(input("x", T).rankAtLeast(2))
      .param(scalar("lower", int32).byDefault(int64_t{-1}))
      .param(scalar("upper", int32).byDefault(int64_t{-1}))
      .infer(likeX)
      .evaluate(evaluateBandPart);

  ops.declare(Op::non_zero, "A row of indices for each element of `x` that is not 0, in order.")
      .where(T, numbersAndBool)
      .param(input("x", T))
      .infer(inferNonZero)
      .evaluate(evaluateNonZero);
}

}  // namespace milane::ir
