// Ops that read one or more axes of a tensor in another order.
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

Shape reversedAxes(const Call& call) {
  return call.has("axes") ? call.axes("axes", call.rank("x")) : iota(call.rank("x"));
}

Type inferReverse(const Call& call) {
  reversedAxes(call);
  return call.type("x");
}

Tensor evaluateReverse(const Call& call) {
  const Shape& shape = call.shape("x");
  Window backwards = Window::whole(shape);
  for (int64_t axis : reversedAxes(call)) backwards.slice(axis, shape[axis] - 1, shape[axis], -1);
  return extract(call.tensor("x"), backwards);
}

Type inferReverseSequence(const Call& call) {
  const Shape& x = call.shape("x");
  const int64_t sequence = call.axis("seq_axis", rankOf(x));
  const int64_t batch = call.axis("batch_axis", rankOf(x));
  if (sequence == batch) {
    call.fail("seq_axis", Code::argumentValue,
              "'seq_axis' and 'batch_axis' must differ, but both name axis {}", batch);
  }
  call.requireShape("lengths", Shape{x[batch]},
                    fmt::format("for axis {} of 'x' of shape {}", batch, shapeText(x)));
  if (!call.isKnown("lengths")) return call.type("x");
  call.requireAtLeast("lengths", 0);
  for (int64_t length : call.integers("lengths")) {
    if (x[sequence] == unknownSize || length <= x[sequence]) continue;
    call.fail("lengths", Code::argumentValue,
              "'lengths' must be at most size {} of axis {} of 'x', but holds {}", x[sequence],
              sequence, length);
  }
  return call.type("x");
}

Tensor evaluateReverseSequence(const Call& call) {
  const Tensor& x = call.tensor("x");
  const int64_t sequence = call.axis("seq_axis", call.rank("x"));
  const int64_t batch = call.axis("batch_axis", call.rank("x"));
  RawBuffer result(x.dtype(), x.shape());
  std::ranges::copy(x.bytes(), result.bytes());
  const Window whole = Window::whole(x.shape());
  Window from;
  Window to;
  int64_t item = 0;
  for (int64_t length : call.integers("lengths")) {
    to = whole;
    from = to.slice(batch, item++, 1).slice(sequence, 0, length);
    copyWindow(x.bytes().data(), from.slice(sequence, length - 1, length, -1), result.bytes(), to,
               byteSize(x.dtype(), 1));
  }
  return result.finish();
}

Type inferSlidingWindows(const Call& call) {
  const int64_t axis = call.axis("axis", call.rank("x"));
  call.requireAtLeast("size", 1);
  call.requireAtLeast("stride", 1);
  const int64_t size = call.integer("size");
  Type result = call.type("x");
  if (const int64_t available = result.shape[axis]; available != unknownSize) {
    if (size > available) {
      call.fail("size", Code::argumentValue,
                "'size' must be at most size {} of axis {} of 'x', but is {}", available, axis,
                size);
    }
    result.shape[axis] = (available - size) / call.integer("stride") + 1;
  }
  result.shape.insert(result.shape.begin() + axis + 1, size);
  return result;
}

Tensor evaluateSlidingWindows(const Call& call) {
  const int64_t axis = call.axis("axis", call.rank("x"));
  Window windows{call.resultShape(), denseStrides(call.shape("x"))};
  const int64_t step = windows.strides[axis];
  windows.strides.insert(windows.strides.begin() + axis, step);
  windows.slice(axis, 0, windows.shape[axis], call.integer("stride"));
  return extract(call.tensor("x"), windows);
}

}  // namespace

void declareReorderingOps(OpTable& ops) {
  ops.declare(Op::reverse, "Reverses the order of `x` along `axes`, or along every axis.")
      .where(T, numbersAndBool)
      .param(input("x", T))
      .param(integers("axes").as(Role::axisNumbers).optional())
      .infer(inferReverse)
      .evaluate(evaluateReverse)
      .axes(AxisRule::aligned)
      .movesElements()
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers);

  ops.declare(Op::reverse_sequence,
              "In slice i of `x` along `batch_axis`, reverses the first `lengths[i]` steps along "
              "`seq_axis`.")
      .where(T, numbersAndBool)
      .where(U, DTypeSet{int32})
      .param(input("x", T).rankAtLeast(2))
      .param(input("lengths", U).rank(1).as(Role::setting))
      .param(scalar("seq_axis", int32).as(Role::axisNumbers).byDefault(int64_t{0}))
      .param(scalar("batch_axis", int32).as(Role::axisNumbers).byDefault(int64_t{0}))
      .infer(inferReverseSequence)
      .evaluate(evaluateReverseSequence)
      .axes(AxisRule::aligned)
      .movesElements()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers)
      .where(U, DTypeSet{DType::int8, DType::int16, int32});

  ops.declare(Op::sliding_windows,
              "Replaces `axis` by two: one for the windows of `size` elements that start every "
              "`stride`, then one for the elements of a window.")
      .where(T, numbers)
      .param(input("x", T).rankAtLeast(1))
      .param(scalar("axis", int32))
      .param(scalar("size", int32))
      .param(scalar("stride", int32).byDefault(int64_t{1}))
      .infer(inferSlidingWindows)
      .evaluate(evaluateSlidingWindows)
      .movesElements()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers);
}

}  // namespace milane::ir
