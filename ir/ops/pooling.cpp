// Pooling over one, two or three spatial axes.
#include "ir/kernels/pooling.h"

#include <cmath>

#include "ir/op_table.h"
#include "ir/ops/sliding_window.h"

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
              [](float a, float b) { return b > a || std::isnan(b) ? b : a; });
}

}  // namespace

void declarePooling(OpTable& ops) {
  ops.declare("max_pool",
              "The largest element of each window of `x`, which is [batch, channels, spatial...]. "
              "Padding never wins. With `ceil_mode`, the last window may overhang the end.")
      .where(T, floats)
      .param(input("x", T).rank(3, 5))
      .param(integers("kernel_sizes"))
      .param(spatialSteps("strides"))
      .param(padType(Opset::ios15))
      .param(spatialPad())
      .param(flag("ceil_mode", false))
      .infer(inferPool)
      .evaluate(evaluateMaxPool)
      .revise(Opset::ios16)
      .param(padType(Opset::ios16));
}

}  // namespace milane::ir
