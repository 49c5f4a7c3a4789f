// Ops that go from a tensor to its sizes, and from sizes to a tensor.
#include <algorithm>
#include <cmath>

#include "ir/ops/requested_shape.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// Where the result's type follows `value`, leaving it out gives fp32 whatever the operands are.
Param fillValue(TypeVariable variable) {
  return scalar("value", variable).byDefault("fp32 0", [](const Call&) {
    return scalarTensor(fp32, 0);
  });
}

Tensor evaluateFill(const Call& call) {
  return broadcastTo(call.tensor("value"), call.resultShape());
}

/// Converters pass a run-time scalar in any shape that has one element.
void requireSingle(const Call& call, std::string_view param) {
  if (compatible(elementCount(call.shape(param)), 1)) return;
  call.fail(param, Code::shapeMismatch, "'{}' must be a single value, but has shape {}", param,
            shapeText(call.shape(param)));
}

Type inferRange(const Call& call) {
  const DType dtype = call.dtype("start");
  bool isKnown = true;
  for (std::string_view param : {"start", "end", "step"}) {
    requireSingle(call, param);
    if (!call.isKnown(param)) {
      isKnown = false;
    } else if (!std::isfinite(call.real(param))) {
      call.fail(param, Code::argumentValue, "'{}' must be finite, but is {}", param,
                call.real(param));
    }
  }
  if (call.isKnown("step") && call.real("step") == 0) {
    call.fail("step", Code::argumentValue, "'step' must not be 0");
  }
  if (!isKnown) return {dtype, {unknownSize}};

  // Dividing in fp32 makes 0.3 three steps of 0.1, where more precision would find a fourth.
  const double start = call.real("start");
  const double end = call.real("end");
  const double step = call.real("step");
  const double steps = isFloat(dtype) ? (static_cast<float>(end) - static_cast<float>(start)) /
                                            static_cast<float>(step)
                                      : (end - start) / step;
  if (steps > limits::axisSize) {
    call.fail({}, Code::limitExceeded, "from {} to {} by {} is more than the limit of {} elements",
              start, end, step, limits::axisSize);
  }
  return {dtype, {steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0}};
}

Tensor evaluateRange(const Call& call) {
  const double start = call.real("start");
  const double step = call.real("step");
  Buffer<double> result(call.resultShape());  // Exact for int32.
  for (int64_t i = 0; i < result.size(); ++i) result[i] = start + static_cast<double>(i) * step;
  return result.finish();
}

Type inferOneHot(const Call& call) {
  requireSingle(call, "one_hot_vector_size");
  int64_t size = unknownSize;
  if (call.isKnown("one_hot_vector_size")) {
    call.requireAtLeast("one_hot_vector_size", 0);
    size = call.integer("one_hot_vector_size");
  }
  Shape shape = call.shape("indices");
  shape.insert(shape.begin() + call.axis("axis", rankOf(shape) + 1), size);
  return {call.dtype("on_value"), shape};
}

Tensor evaluateOneHot(const Call& call) {
  const Shape& shape = call.resultShape();
  const AxisSplit split(shape, call.axis("axis", rankOf(shape)));
  const Elements<int32_t> indices(call.tensor("indices"));
  const double on = call.real("on_value");
  Buffer<double> result(shape);  // Exact for int32.
  std::ranges::fill(result, call.real("off_value"));
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0 || indices[i] >= split.size) {
      call.fail("indices", Code::indexOutOfRange,
                "'indices' must be at least 0 and below 'one_hot_vector_size', {}, but holds {}",
                split.size, indices[i]);
    }
    result[(i / split.inner * split.size + indices[i]) * split.inner + i % split.inner] = on;
  }
  return result.finish();
}

}  // namespace

void declareFillingOps(OpTable& ops) {
  ops.declare(Op::shape, "The sizes of `x`.")
      .where(T, numbersAndBool)
      .param(input("x", T))
      .infer([](const Call& call) { return Type(int32, {call.rank("x")}); })
      .evaluate([](const Call& call) { return intsTensor(call.shape("x")); })
      .readsOnlyType();

  ops.declare(Op::fill, "A tensor of `shape` with `value` everywhere.")
      .where(T, numbersAndBool)
      .param(shapeOfResult())
      .param(fillValue(T))
      .infer([](const Call& call) { return Type(call.dtype("value"), requestedShape(call)); })
      .evaluate(evaluateFill);

  ops.declare(Op::fill_like, "A tensor of the shape of `ref_tensor` with `value` everywhere.",
              Opset::ios16)
      .where(T, numbersAndBool)
      .where(U, numbersAndBool)
      .param(input("ref_tensor", T))
      .param(fillValue(U))
      .infer([](const Call& call) { return Type(call.dtype("value"), call.shape("ref_tensor")); })
      .evaluate(evaluateFill)
      .axes(AxisRule::aligned);

  ops.declare(Op::range_1d, "`start`, `start + step` and so on, stopping short of `end`.")
      .where(T, numbers)
      .param(input("end", T).as(Role::setting))
      .param(input("start", T).as(Role::setting))
      .param(input("step", T).as(Role::setting))
      .infer(inferRange)
      .evaluate(evaluateRange);

  ops.declare(Op::one_hot,
              "Turns each of `indices` into a vector along the new `axis`, with `on_value` at that "
              "index and `off_value` elsewhere.")
      .where(T, numbersAndBool)
      .param(input("indices", int32))
      .param(input("one_hot_vector_size", int32).as(Role::setting))
      .param(scalar("axis", int32).byDefault(int64_t{-1}))
      .param(scalar("on_value", T).byDefault(int64_t{1}))
      .param(scalar("off_value", T).byDefault(int64_t{0}))
      .infer(inferOneHot)
      .evaluate(evaluateOneHot);
}

}  // namespace milane::ir
