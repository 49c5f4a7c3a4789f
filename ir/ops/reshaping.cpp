// Ops that give a tensor's elements another shape or axis order.
#include <algorithm>

#include "ir/schema/call.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// What a 0 at `axis` of a shape of rank `rank` stands for: the size of `x` at the same place.
int64_t inheritedSize(const Call& call, int64_t axis, int64_t rank) {
  const int64_t source = axis + call.rank("x") - rank;
  if (call.def().since < Opset::ios17 && rank != call.rank("x")) {
    call.fail("shape", Code::argumentValue,
              "before ios17, 'shape' may hold 0 only if it keeps the rank, but {} becomes {}",
              call.rank("x"), rank);
  }
  return source < 0 ? 1 : call.shape("x")[source];
}

/// For a rank that an argument's length sets, before any work that grows with it.
void checkRank(const Call& call, std::string_view param, int64_t rank) {
  if (rank <= limits::rank) return;
  call.fail(param, Code::limitExceeded, "rank {} is above the limit of {}", rank, limits::rank);
}

Type inferReshape(const Call& call) {
  const PartialInts wanted = call.partialIntegers("shape");
  checkRank(call, "shape", std::ssize(wanted));
  Shape shape;
  std::optional<int64_t> freeAxis;
  for (const std::optional<int64_t>& size : wanted) {
    const int64_t axis = rankOf(shape);
    if (size && (*size < -1 || (*size == -1 && freeAxis))) {
      call.fail("shape", Code::argumentValue,
                "'shape' holds sizes and at most one -1, but has {} at position {}", *size, axis);
    }
    if (size == -1) freeAxis = axis;
    shape.push_back(size == 0    ? inheritedSize(call, axis, std::ssize(wanted))
                    : size == -1 ? 1
                                 : size.value_or(unknownSize));
  }

  const int64_t total = elementCount(call.shape("x"));
  const int64_t others = elementCount(shape);
  if (total == unknownSize || others == unknownSize) {
    if (freeAxis) shape[*freeAxis] = unknownSize;
    return {call.dtype("x"), shape};
  }
  if (freeAxis && others > 0) shape[*freeAxis] = total / others;
  if (elementCount(shape) != total) {
    call.fail("shape", Code::shapeMismatch, "'x' of shape {} has {}, which do not fill shape {}",
              shapeText(call.shape("x")), countOf(total, "element"),
              intsText(call.integers("shape")));
  }
  return {call.dtype("x"), shape};
}

Type inferExpandDims(const Call& call) {
  const int64_t rank = call.rank("x") + call.tensor("axes").size();
  checkRank(call, "axes", rank);
  Shape axes = call.axes("axes", rank);
  std::ranges::sort(axes);
  Type result = call.type("x");
  for (int64_t axis : axes) result.shape.insert(result.shape.begin() + axis, 1);
  return result;
}

Type inferSqueeze(const Call& call) {
  const Shape& from = call.shape("x");
  const Shape axes = call.has("axes") ? call.axes("axes", rankOf(from)) : iota(rankOf(from));
  Shape shape;
  for (int64_t axis = 0; axis < rankOf(from); ++axis) {
    const bool isNamed = std::ranges::count(axes, axis) > 0;
    // The rank depends on whether this size turns out to be 1.
    if (isNamed && from[axis] == unknownSize) throw NotKnown{};
    if (!isNamed || from[axis] != 1) shape.push_back(from[axis]);
  }
  return {call.dtype("x"), shape};
}

Type inferFlatten2d(const Call& call) {
  const Ints x = call.shape("x");
  // It names a gap between axes, so the rank itself is in range.
  const int64_t given = call.integer("axis");
  if (std::abs(given) > rankOf(x)) {
    call.fail("axis", Code::argumentValue,
              "'axis' must be from {} to {} for 'x' of shape {}, but is {}", -rankOf(x), rankOf(x),
              shapeText(x), given);
  }
  const int64_t axis = given < 0 ? given + rankOf(x) : given;
  return {call.dtype("x"), {elementCount(x.first(axis)), elementCount(x.subspan(axis))}};
}

Type inferReshapeLike(const Call& call) {
  const int64_t count = call.count("ref_tensors");
  for (std::string_view param : {"begins", "ends", "end_masks"}) {
    if (call.count(param) == count) continue;
    call.fail(param, Code::shapeMismatch, "'{}' must have {}, as 'ref_tensors' does, but has {}",
              param, countOf(count, "value"), call.count(param));
  }
  Shape shape;
  for (int64_t i = 0; i < count; ++i) {
    const Shape& sizes = call.shape("ref_tensors", i);
    const auto entry = [&](std::string_view param) {
      return Elements<int64_t>(call.tensor(param, i))[0];
    };
    const auto place = [&](int64_t axis) {
      return sizes.begin() +
             std::clamp<int64_t>(axis < 0 ? axis + rankOf(sizes) : axis, 0, rankOf(sizes));
    };
    const auto first = place(entry("begins"));
    const auto last = entry("end_masks") ? sizes.end() : place(entry("ends"));
    shape.insert(shape.end(), first, std::max(first, last));
  }
  if (!compatible(elementCount(shape), elementCount(call.shape("x")))) {
    call.fail("ref_tensors", Code::shapeMismatch,
              "'x' of shape {} has {}, which do not fill shape {}", shapeText(call.shape("x")),
              countOf(elementCount(call.shape("x")), "element"), shapeText(shape));
  }
  return {call.dtype("x"), shape};
}

Tensor regroup(const Call& call) { return call.tensor("x").reshaped(call.resultShape()); }

Type inferTranspose(const Call& call) {
  call.requireShape("perm", Shape{call.rank("x")},
                    fmt::format("for 'x' of shape {}", shapeText(call.shape("x"))));
  return {call.dtype("x"), permuted(call.shape("x"), call.axes("perm", call.rank("x")))};
}

Tensor evaluateTranspose(const Call& call) {
  return transposed(call.tensor("x"), call.axes("perm", call.rank("x")));
}

Declaration declareRegrouping(OpTable& ops, Op op, std::string_view doc,
                              Opset since = Opset::ios15) {
  return ops.declare(op, doc, since)
      .where(T, numbersAndBool)
      .param(input("x", T))
      .evaluate(regroup)
      .axes(AxisRule::regrouped)
      .movesElements();
}

}  // namespace

void declareReshapingOps(OpTable& ops) {
  declareRegrouping(ops, Op::reshape,
                    "The elements of `x` in `shape`, where -1 is whatever size is left and 0 keeps "
                    "the size that `x` has.")
      .param(input("shape", int32).rank(1).as(Role::setting))
      .infer(inferReshape)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers)
      .param(input("shape", DTypeSet{DType::int8, DType::int16, int32}).rank(1).as(Role::setting));

  declareRegrouping(
      ops, Op::reshape_like,
      "The elements of `x` in a shape that joins the sizes `begins[i]:ends[i]` of each "
      "of `ref_tensors`. Where `end_masks` is true, they run to the last axis.",
      Opset::ios16)
      .param(input("ref_tensors", numbersAndBool).variadic().as(Role::setting))
      .param(scalar("begins", int32).variadic())
      .param(scalar("ends", int32).variadic())
      .param(scalar("end_masks", boolean).variadic())
      .infer(inferReshapeLike)
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers)
      .param(input("ref_tensors", numbersAndBool | smallIntegers).variadic().as(Role::setting));

  declareRegrouping(
      ops, Op::flatten2d,
      "`x` as a matrix: the axes before `axis` make its rows, and the rest its columns.")
      .param(scalar("axis", int32).byDefault(int64_t{1}))
      .infer(inferFlatten2d)
      .trustedOnAne();

  declareRegrouping(ops, Op::expand_dims,
                    "Inserts axes of size 1, which become the result's `axes`.")
      .param(integers("axes"))
      .infer(inferExpandDims)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers);

  declareRegrouping(ops, Op::squeeze, "Removes the axes of size 1: those among `axes`, or all.")
      .param(integers("axes").optional())
      .infer(inferSqueeze)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers);

  ops.declare(Op::transpose, "Axis i of the result is axis `perm[i]` of `x`.")
      .where(T, numbersAndBool)
      .param(input("x", T))
      .param(integers("perm"))
      .infer(inferTranspose)
      .evaluate(evaluateTranspose)
      .axes(AxisRule::permuted)
      .movesElements()
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers);
}

}  // namespace milane::ir
