// Pooling over one, two or three spatial axes.
#include "ir/tensor/kernels/pooling.h"

#include <cmath>
#include <functional>

#include "ir/ops/sliding_window.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"

namespace milane::ir {
namespace {

void checkCeilMode(const Call& call, const Sliding& axes) {
  if (axes.size() > 2) {
    call.fail("ceil_mode", Code::argumentValue,
              "'ceil_mode' needs 1 or 2 spatial axes, but 'x' of shape {} has {}",
              shapeText(call.shape("x")), axes.size());
  }
  const std::string_view type = call.text("pad_type");
  if (type == "same") {
    call.fail("ceil_mode", Code::argumentValue,
              "'ceil_mode' must be false when 'pad_type' is \"same\", but is true");
  }
  for (const SlidingAxis& axis : axes) {
    if (type != "custom" || axis.padBefore == axis.padAfter) continue;
    call.fail("pad", Code::argumentValue,
              "with 'ceil_mode', 'pad' must be the same at both ends of an axis, but is {}",
              intsText(call.integers("pad")));
  }
}

Sliding windowOf(const Call& call) {
  return slideWindow(call, spatialSizes(call.shape("x")), spatialIntegers(call, "kernel_sizes"),
                     call.flag("ceil_mode"));
}

Type inferPool(const Call& call) {
  const Sliding axes = windowOf(call);
  if (call.flag("ceil_mode")) checkCeilMode(call, axes);
  return {call.dtype("x"), slidShape(call.shape("x")[0], call.shape("x")[1], axes)};
}

Tensor evaluateMaxPool(const Call& call) {
  return pool(call.tensor("x"), windowOf(call), -INFINITY,
              [](float a, float b) { return std::isnan(b) ? b : std::max(a, b); });
}

/// How many places each window averages, as [outputs...]. What `ceil_mode` lets overhang the
/// padding never counts. A window with no places counts one, so that its average is 0.
Tensor windowSizes(const Sliding& axes, bool countsPadding) {
  Tensor sizes = scalarTensor(fp32, 1);
  for (SlidingAxis axis : axes) {
    if (countsPadding) {
      axis.input += axis.padBefore + axis.padAfter;
      axis.padBefore = axis.padAfter = 0;
    }
    Buffer<float> lengths({axis.output});
    for (int64_t window = 0; window < axis.output; ++window) {
      const IndexRange taps = axis.tapsInside(window);
      lengths[window] = static_cast<float>(std::max<int64_t>(taps.last - taps.first, 1));
    }
    Shape shape = sizes.shape();
    shape.push_back(1);
    const Tensor column = sizes.reshaped(shape);
    shape.back() = axis.output;
    sizes = zipElements<float>(column, lengths.finish(), shape, std::multiplies());
  }
  return sizes;
}

Tensor evaluateAvgPool(const Call& call) {
  const Sliding axes = windowOf(call);
  Tensor sums = pool(call.tensor("x"), axes, 0, std::plus());
  if (sums.size() == 0) return sums;
  return zipElements<float>(sums, windowSizes(axes, !call.flag("exclude_padding_from_average")),
                            sums.shape(), std::divides());
}

Tensor evaluateL2Pool(const Call& call) {
  const Tensor squares = mapElements<float>(call.tensor("x"), [](float x) { return x * x; });
  return mapElements<float>(pool(squares, windowOf(call), 0, std::plus()),
                            [](float sum) { return std::sqrt(sum); });
}

/// Adds what every pooling op has.
Declaration finishPool(Declaration op, int maxRank, EvaluateOne evaluate) {
  return op.where(T, floats)
      .param(input("x", T).rank(3, maxRank))
      .param(integers("kernel_sizes"))
      .param(spatialSteps("strides"))
      .param(padType(Opset::ios15))
      .param(spatialPad())
      .param(flag("ceil_mode", false))
      .infer(inferPool)
      .evaluate(evaluate)
      .revise(Opset::ios16)
      .param(padType(Opset::ios16));
}

}  // namespace

void declarePooling(OpTable& ops) {
  finishPool(
      ops.declare(
          Op::max_pool,
          "The largest element of each window of `x`, which is [batch, channels, spatial...]. "
          "Padding never wins. With `ceil_mode`, the last window may overhang the end."),
      5, evaluateMaxPool)
      .trustedOnAne();

  finishPool(
      ops.declare(
             Op::avg_pool,
             "The mean of each window of `x`, which is [batch, channels, spatial...]. Padding "
             "counts as zeros unless it is excluded; the overhang of `ceil_mode` never counts.")
          .param(flag("exclude_padding_from_average", false)),
      5, evaluateAvgPool)
      .trustedOnAne();

  finishPool(
      ops.declare(Op::l2_pool,
                  "The square root of the sum of squares of each window of `x`, which is [batch, "
                  "channels, spatial...]."),
      4, evaluateL2Pool)
      .trustedOnAne();
}

}  // namespace milane::ir
