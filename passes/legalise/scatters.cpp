// Ops that write into a tensor at places that are known before the run.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/ops/slicing.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/selection.h"

namespace milane::passes {
namespace {

/// Selects from a tensor of `length` slices and one of updates, where update i takes the place of
/// slice `places[i]`. Of several for one place, the last wins.
std::optional<Selection> planOverwrite(int64_t length, Ints places) {
  if (length > longestListed) return std::nullopt;
  Shape indices = iota(length);
  for (int64_t i = 0; i < std::ssize(places); ++i) indices[places[i]] = length + i;
  return Selection::plan(indices, Shape{length, std::ssize(places)});
}

/// slice_update(x, update) -> concat(the part before, update, the part after), on each axis that is
/// cut, if the bounds are constant. Exact.
bool joinAroundUpdate(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  Value* x = op.operand("x");
  const Cuts cuts = cutsByIndex(StaticCall(op));
  std::vector<Selection> overwrites;
  Shape box;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    const Cut& cut = cuts[axis];
    box.push_back(cut.count);
    if (cut.step == 1) {
      overwrites.push_back(Selection::around(x->shape()[axis], cut.first, cut.count));
      continue;
    }
    if (cut.count > longestListed) return false;
    Shape places = iota(cut.count);
    for (int64_t& place : places) place = cut.first + place * cut.step;
    std::optional<Selection> overwrite = planOverwrite(x->shape()[axis], places);
    if (!overwrite) return false;
    overwrites.push_back(*std::move(overwrite));
  }
  // Element i is `x`, cut along the axes before i.
  Values surroundings{x};
  for (int64_t axis = 0; axis + 1 < x->rank(); ++axis) {
    const Cut& cut = cuts[axis];
    surroundings.push_back(
        takeRun(surroundings.back(), axis, {cut.first, cut.count, cut.step}, rewriter));
  }
  Value* updated = rewriter.reshape(op.operand("update"), box);
  for (int64_t axis = x->rank() - 1; axis >= 0; --axis) {
    updated = overwrites[axis].build({surroundings[axis], updated}, axis, rewriter);
  }
  return rewriter.replace(op, updated);
}

/// A scatter of any kind as one that writes slices across `axis` of `data` in the given `shape`.
struct Writes {
  Shape shape;
  int64_t axis = 0;
  Shape places{};
};

/// Nothing if an index is out of range.
std::optional<Writes> writesOf(const Call& call) {
  const Shape& data = call.shape("data");
  const bool hasCoordinates = call.op().is(Op::scatter_nd);
  const int64_t axis = hasCoordinates ? 0 : call.axis("axis", rankOf(data));
  const int64_t depth = hasCoordinates ? call.shape("indices").back() : 1;
  Shape places;
  int64_t turn = 0;
  for (int64_t index : call.integers("indices")) {
    const int64_t size = data[axis + turn];
    if (index < 0 && call.def().since < Opset::ios17) index += size;
    if (index < 0 || index >= size) return std::nullopt;
    if (turn == 0) places.push_back(0);
    places.back() = places.back() * size + index;
    turn = (turn + 1) % depth;
  }
  if (call.op().is(Op::scatter_along_axis)) {
    const AxisSplit split(data, axis);
    const int64_t block = call.shape("indices")[axis] * split.inner;
    for (int64_t i = 0; i < std::ssize(places); ++i) {
      places[i] = (i / block * split.size + places[i]) * split.inner + i % split.inner;
    }
    return Writes{{elementCount(data)}, 0, std::move(places)};
  }
  Shape shape = data;
  shape[axis] = elementCount(Ints(data).subspan(axis, depth));
  shape.erase(shape.begin() + axis + 1, shape.begin() + axis + depth);
  return Writes{std::move(shape), axis, std::move(places)};
}

bool hasRepeats(Shape places) {
  std::ranges::sort(places);
  return std::ranges::adjacent_find(places) != places.end();
}

Op opForMode(std::string_view mode) {
  if (mode == "div") return Op::real_div;
  if (mode == "max") return Op::maximum;
  return mode == "min" ? Op::minimum : opNamed(mode);
}

/// scatter(data, constant, updates) -> concat(slices of data and of updates), and likewise for the
/// other scatters. In any mode but "update", the updates are first combined with the slices that
/// they replace, and no index may be repeated. Exact.
bool joinAroundScatter(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  const StaticCall call(op);
  const std::optional<Writes> writes = writesOf(call);
  if (!writes) return false;
  const auto& [shape, axis, places] = *writes;
  const std::optional<Selection> overwrite = planOverwrite(shape[axis], places);
  const std::optional<Selection> replaced = Selection::plan(places, Shape{shape[axis]});
  const bool combines = call.text("mode") != "update";
  if (!overwrite || (combines && (!replaced || hasRepeats(places)))) return false;

  Shape slices = shape;
  slices[axis] = std::ssize(places);
  Value* data = rewriter.reshape(op.operand("data"), shape);
  Value* updates = rewriter.reshape(op.operand("updates"), slices);
  if (combines) {
    updates = rewriter.create(opForMode(call.text("mode")),
                              {{"x", replaced->build({data}, axis, rewriter)}, {"y", updates}});
  }
  Value* result = overwrite->build({data, updates}, axis, rewriter);
  return rewriter.replace(op, rewriter.reshape(result, op.result()->shape()));
}

}  // namespace

std::span<const Pattern> scatterPatterns() {
  static constexpr Pattern patterns[] = {
      {"join-around-update", Op::slice_update, joinAroundUpdate},
      {"join-around-scatter", Op::scatter, joinAroundScatter},
      {"join-around-scatter-along-axis", Op::scatter_along_axis, joinAroundScatter},
      {"join-around-scatter-nd", Op::scatter_nd, joinAroundScatter},
  };
  return patterns;
}

}  // namespace milane::passes
