// Ops that lay tensors, or copies of one, side by side.
#include "ir/ops/per_axis.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// Scalars are joined as vectors of one element.
Shape partShape(const Call& call, int64_t index) {
  const Shape& shape = call.shape("values", index);
  return shape.empty() ? Shape{1} : shape;
}

Type inferConcat(const Call& call) {
  Shape common = partShape(call, 0);
  const int64_t axis = call.axis("axis", rankOf(common));
  const bool interleaves = call.flag("interleave");
  int64_t total = 0;
  for (int64_t i = 0; i < call.count("values"); ++i) {
    const Type& type = call.type("values", i);
    if (type.rank() != call.rank("values")) {
      call.fail("values", Code::shapeMismatch,
                "'values' must have one rank, but the first has shape {} and number {} has {}",
                shapeText(call.shape("values")), i + 1, shapeText(type.shape));
    }
    const Shape part = partShape(call, i);
    total = addSizes(total, part[axis]);
    if (!interleaves) common[axis] = unknownSize;
    if (!compatible(common, part)) {
      call.fail("values", Code::shapeMismatch,
                "'values' must have one shape {}, but number {} has {}, not {}",
                interleaves ? "to be interleaved" : fmt::format("apart from axis {}", axis), i + 1,
                shapeText(part), shapeText(common));
    }
    std::ranges::transform(common, part, common.begin(), refined);
  }
  common[axis] = interleaves ? multiplySizes(common[axis], call.count("values")) : total;
  return {call.dtype("values"), common};
}

Tensor evaluateConcat(const Call& call) {
  const Shape& shape = call.resultShape();
  const int64_t axis = call.axis("axis", rankOf(shape));
  std::vector<Tensor> parts;
  parts.reserve(call.count("values"));
  for (int64_t i = 0; i < call.count("values"); ++i) {
    parts.push_back(call.tensor("values", i).reshaped(partShape(call, i)));
  }
  if (!call.flag("interleave")) return concatenated(parts, axis);
  // Joining along a new axis, just inside `axis`, makes the parts take turns.
  Shape widened = parts[0].shape();
  widened.insert(widened.begin() + axis + 1, 1);
  for (Tensor& part : parts) part = part.reshaped(widened);
  return concatenated(parts, axis + 1).reshaped(shape);
}

Type inferStack(const Call& call) {
  Type result = call.type("values");
  for (int64_t i = 1; i < call.count("values"); ++i) {
    const Shape& part = call.shape("values", i);
    if (!compatible(result.shape, part)) {
      call.fail("values", Code::shapeMismatch,
                "'values' must have one shape, but number {} has {}, not {}", i + 1,
                shapeText(part), shapeText(result.shape));
    }
    std::ranges::transform(result.shape, part, result.shape.begin(), refined);
  }
  const int64_t axis = call.axis("axis", result.rank() + 1);
  result.shape.insert(result.shape.begin() + axis, call.count("values"));
  return result;
}

Tensor evaluateStack(const Call& call) {
  Shape slice = call.resultShape();
  const int64_t axis = call.axis("axis", rankOf(slice));
  slice[axis] = 1;
  std::vector<Tensor> parts;
  parts.reserve(call.count("values"));
  for (int64_t i = 0; i < call.count("values"); ++i) {
    parts.push_back(call.tensor("values", i).reshaped(slice));
  }
  return concatenated(parts, axis);
}

Type inferTile(const Call& call) {
  const PartialInts reps = entriesPerAxis(call, "reps");
  Type result = call.type("x");
  for (std::size_t axis = 0; axis < reps.size(); ++axis) {
    if (const int64_t count = reps[axis].value_or(1); count < 1) {
      call.fail("reps", Code::argumentValue, "'reps' must be at least 1, but holds {}", count);
    }
    result.shape[axis] = multiplySizes(result.shape[axis], reps[axis].value_or(unknownSize));
  }
  return result;
}

Tensor evaluateTile(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Shape reps = call.integers("reps");
  const Shape strides = denseStrides(x.shape());
  Window repeated;  // Before each axis of `x` comes one that stays in place.
  for (std::size_t axis = 0; axis < reps.size(); ++axis) {
    repeated.shape.insert(repeated.shape.end(), {reps[axis], x.shape()[axis]});
    repeated.strides.insert(repeated.strides.end(), {0, strides[axis]});
  }
  RawBuffer result(x.dtype(), call.resultShape());
  if (result.size() == 0) return result.finish();
  copyWindow(x.bytes().data(), repeated, result.bytes(), Window::whole(repeated.shape),
             byteSize(x.dtype(), 1));
  return result.finish();
}

}  // namespace

void declareJoiningOps(OpTable& ops) {
  ops.declare(Op::concat,
              "Joins `values` along `axis`: end to end, or with `interleave` a slice of each in "
              "turn. Scalars join into a vector.")
      .where(T, numbersAndBool)
      .param(input("values", T).variadic())
      .param(scalar("axis", int32).as(Role::axisNumbers))
      .param(flag("interleave", false))
      .infer(inferConcat)
      .evaluate(evaluateConcat)
      .axes(AxisRule::aligned)
      .movesElements()
      .fails(Fails::never)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers);

  ops.declare(Op::stack, "Joins `values`, which have one shape, along a new `axis`.")
      .where(T, numbersAndBool | smallIntegers)
      .param(input("values", T).variadic())
      .param(scalar("axis", int32).as(Role::axisNumbers))
      .infer(inferStack)
      .evaluate(evaluateStack)
      .axes(AxisRule::reduced)
      .movesElements()
      .fails(Fails::never)
      .trustedOnAne();

  ops.declare(Op::tile, "Repeats the whole of `x` `reps[i]` times along each axis i.")
      .where(T, numbersAndBool)
      .param(input("x", T).rankAtLeast(1))
      .param(input("reps", int32).rank(1).perAxis(1))
      .infer(inferTile)
      .evaluate(evaluateTile)
      .axes(AxisRule::aligned)
      .movesElements()
      .trustedOnAne();
}

}  // namespace milane::ir
