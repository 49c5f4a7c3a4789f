// Ops that cut parts out of a tensor, or replace them.
#include "ir/ops/slicing.h"

#include <algorithm>
#include <numeric>

#include "ir/ops/per_axis.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// Python's `begin:end:step` on an axis of `size`. An absent bound is that end of the axis.
Cut cutBetween(int64_t size, std::optional<int64_t> begin, std::optional<int64_t> end,
               int64_t step) {
  const int64_t low = step > 0 ? 0 : -1;
  const int64_t high = low + size;
  const auto place = [&](int64_t i) { return std::clamp(i < 0 ? i + size : i, low, high); };
  const auto [start, stop] = step > 0 ? std::pair(low, high) : std::pair(high, low);
  const int64_t first = begin ? place(*begin) : start;
  const int64_t last = end ? place(*end) : stop;
  const int64_t distance = step > 0 ? last - first : first - last;
  return distance <= 0 ? Cut{0, 0} : Cut{first, (distance - 1) / std::abs(step) + 1, step};
}

/// `begin`, counted from the start of `axis`. Fails unless `count` elements from there on exist.
int64_t checkedBegin(const Call& call, int64_t axis, int64_t begin, int64_t count) {
  const int64_t size = call.shape("x")[axis];
  const int64_t first = begin < 0 ? begin + size : begin;
  if (first < 0 || first + count > size) {
    call.fail("begin", Code::argumentValue,
              "cannot take {} from index {} of axis {}: 'x' of shape {} has {} there",
              countOf(count, "element"), begin, axis, shapeText(call.shape("x")), size);
  }
  return first;
}

Shape constantsPerAxis(const Call& call, std::string_view param) {
  entriesPerAxis(call, param);
  return call.integers(param);
}

template <Cuts (*cutsOf)(const Call&)>
Type inferSlice(const Call& call) {
  Shape shape;
  for (const Cut& cut : cutsOf(call)) {
    if (!cut.dropsAxis) shape.push_back(cut.count);
  }
  return {call.dtype("x"), shape};
}

Window windowOf(const Call& call, const Cuts& cuts) {
  Window window = Window::whole(call.shape("x"));
  int64_t axis = 0;
  for (const Cut& cut : cuts) window.slice(axis++, cut.first, cut.count, cut.step);
  return window;
}

template <Cuts (*cutsOf)(const Call&)>
Tensor evaluateSlice(const Call& call) {
  return extract(call.tensor("x"), windowOf(call, cutsOf(call))).reshaped(call.resultShape());
}

Type inferSliceUpdate(const Call& call) {
  call.requireShape("update", inferSlice<cutsByIndex>(call).shape, "to fill the slice");
  return call.type("x");
}

Tensor evaluateSliceUpdate(const Call& call) {
  return overwrite(call.tensor("x"), windowOf(call, cutsByIndex(call)), call.tensor("update"));
}

Shape evenSizes(const Call& call, int64_t axis) {
  // Each part is a result, and an axis that is empty or unknown divides by any number.
  constexpr int64_t mostParts = 1 << 20;
  const int64_t parts = call.integer("num_splits");
  const int64_t total = call.shape("x")[axis];
  if (total != unknownSize && total % parts != 0) {
    call.fail("num_splits", Code::argumentValue,
              "'num_splits' must divide size {} of axis {} of 'x', but is {}", total, axis, parts);
  }
  if (parts > mostParts) {
    call.fail("num_splits", Code::limitExceeded, "{} parts are above the limit of {}", parts,
              mostParts);
  }
  Shape sizes(parts, total == unknownSize ? unknownSize : total / parts);
  return sizes;
}

Shape givenSizes(const Call& call, int64_t axis) {
  call.requireAtLeast("split_sizes", 0);
  Shape sizes = call.integers("split_sizes");
  if (call.has("num_splits")) {
    call.requireShape("split_sizes", Shape{call.integer("num_splits")}, "to match 'num_splits'");
  }
  if (sizes.empty()) {
    call.fail("split_sizes", Code::shapeMismatch, "'split_sizes' must hold a size, but is empty");
  }
  const int64_t sum = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, addSizes);
  if (!compatible(sum, call.shape("x")[axis])) {
    call.fail("split_sizes", Code::argumentValue,
              "'split_sizes' must add up to size {} of axis {} of 'x', but {} adds up to {}",
              call.shape("x")[axis], axis, intsText(sizes), sum);
  }
  return sizes;
}

Types inferSplit(const Call& call) {
  if (call.has("num_splits")) {
    call.requireAtLeast("num_splits", 1);
  } else if (!call.has("split_sizes")) {
    call.fail({}, Code::missingArgument,
              "'num_splits' or 'split_sizes' is needed, but both are missing");
  }
  const int64_t axis = call.axis("axis", call.rank("x"));
  Types parts;
  for (int64_t size : call.has("split_sizes") ? givenSizes(call, axis) : evenSizes(call, axis)) {
    parts.emplace_back(call.type("x")).shape[axis] = size;
  }
  return parts;
}

Data evaluateSplit(const Call& call) {
  const int64_t axis = call.axis("axis", call.rank("x"));
  Data parts;
  for (int64_t first = 0; parts.size() < call.resultCount();) {
    const int64_t size = call.resultShape(parts.size())[axis];
    parts.emplace_back(
        extract(call.tensor("x"), Window::whole(call.shape("x")).slice(axis, first, size)));
    first += size;
  }
  return parts;
}

Tensor unitStrides(const Call& call) {
  return intsTensor(Shape(call.rank("x"), 1)).to(call.dtype("begin"));
}

Param mask(std::string_view name) {
  return constant(name, boolean).rank(1).perAxis(0).byDefault("all false", [](const Call& call) {
    return Tensor::zeros(boolean, {call.rank("x")});
  });
}

template <Cuts (*cutsOf)(const Call&)>
Declaration declareSlice(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc)
      .where(T, numbersAndBool)
      .where(U, DTypeSet{int32})
      .param(input("x", T))
      .param(input("begin", U).rank(1).perAxis(0))
      .infer(inferSlice<cutsOf>)
      .evaluate(evaluateSlice<cutsOf>)
      .axes(AxisRule::aligned)
      .movesElements();
}

/// The parameters that `cutsByIndex` reads after `begin`.
Declaration withIndexBounds(Declaration slice) {
  return slice.param(input("end", U).rank(1).perAxis(1))
      .param(constant("stride", U).rank(1).perAxis(1).byDefault("ones", unitStrides))
      .param(mask("begin_mask"))
      .param(mask("end_mask"))
      .param(mask("squeeze_mask").dropsAxes());
}

void allowSmallIntegers(Declaration slice) {
  slice.revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers)
      .where(U, DTypeSet{DType::int8, DType::int16, int32});
}

}  // namespace

Cuts cutsByIndex(const Call& call) {
  const PartialInts begin = entriesPerAxis(call, "begin");
  const PartialInts end = entriesPerAxis(call, "end");
  const Shape stride = constantsPerAxis(call, "stride");
  const Shape ignoresBegin = constantsPerAxis(call, "begin_mask");
  const Shape ignoresEnd = constantsPerAxis(call, "end_mask");
  const Shape squeezes = constantsPerAxis(call, "squeeze_mask");
  Cuts cuts(begin.size());
  for (int64_t axis = 0; axis < std::ssize(cuts); ++axis) {
    const int64_t size = call.shape("x")[axis];
    const auto from = ignoresBegin[axis] ? std::nullopt : begin[axis];
    const auto to = ignoresEnd[axis] ? std::nullopt : end[axis];
    const bool knowsStart = size != unknownSize && (from || ignoresBegin[axis]);
    if (squeezes[axis]) {
      cuts[axis] = {knowsStart ? checkedBegin(call, axis, from.value_or(0), 1) : 0, 1, 1, true};
    } else if (stride[axis] == 0) {
      call.fail("stride", Code::argumentValue, "'stride' must not hold 0, but is {}",
                intsText(stride));
    } else if (knowsStart && (to || ignoresEnd[axis])) {
      cuts[axis] = cutBetween(size, from, to, stride[axis]);
    }
  }
  return cuts;
}

Cuts cutsBySize(const Call& call) {
  const PartialInts begin = entriesPerAxis(call, "begin");
  const PartialInts sizes = entriesPerAxis(call, "size");
  Cuts cuts(begin.size());
  for (int64_t axis = 0; axis < std::ssize(cuts); ++axis) {
    const int64_t available = call.shape("x")[axis];
    const std::optional<int64_t> size = sizes[axis];
    if (size && (*size < -1 || (available != unknownSize && *size > available))) {
      call.fail("size", Code::argumentValue,
                "'size' must be -1 or fit 'x' of shape {}, but is {} for axis {}",
                shapeText(call.shape("x")), *size, axis);
    }
    Cut& cut = cuts[axis];
    if (size && *size >= 0) cut.count = *size;
    if (available == unknownSize || !begin[axis]) continue;
    cut.first = checkedBegin(call, axis, *begin[axis], std::max<int64_t>(cut.count, 0));
    if (size == -1) cut.count = available - cut.first;
  }
  return cuts;
}

void declareSlicingOps(OpTable& ops) {
  allowSmallIntegers(
      withIndexBounds(
          declareSlice<cutsByIndex>(
              ops, Op::slice_by_index,
              "`x[begin:end:stride]` on each axis, as in numpy. `begin_mask` and `end_mask` leave "
              "a "
              "bound out, and `squeeze_mask` takes the one element at `begin` and drops the axis."))
          .trustedOnAne());

  withIndexBounds(
      ops.declare(Op::slice_update,
                  "`x`, with `update` in place of the part that `slice_by_index` would take.",
                  Opset::ios18)
          .where(T, numbersAndBool | smallIntegers)
          .where(U, DTypeSet{DType::int8, DType::int16, int32})
          .param(input("x", T))
          .param(input("update", T).rankAtLeast(1))
          .param(input("begin", U).rank(1).perAxis(0))
          .infer(inferSliceUpdate)
          .evaluate(evaluateSliceUpdate)
          .axes(AxisRule::aligned)
          .movesElements());

  allowSmallIntegers(
      declareSlice<cutsBySize>(
          ops, Op::slice_by_size,
          "`size` elements of each axis, from `begin` on. A size of -1 takes all that are left.")
          .param(input("size", U).rank(1).perAxis(1))
          .trustedOnAne());

  ops.declare(Op::split,
              "Cuts `x` along `axis` into `num_splits` equal parts, or into `split_sizes`.")
      .where(T, numbersAndBool)
      .param(input("x", T).rankAtLeast(1))
      .param(scalar("num_splits", int32).optional())
      .param(integers("split_sizes").optional())
      .param(scalar("axis", int32).as(Role::axisNumbers))
      .infer(OpDef::anyCount, inferSplit)
      .evaluate(evaluateSplit)
      .axes(AxisRule::aligned)
      .movesElements()
      .trustedOnAne();
}

}  // namespace milane::ir
