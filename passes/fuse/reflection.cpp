// A reflected border, spelled out with slices.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"

namespace milane::passes {
namespace {

/// The places along `axis` that `piece` copies, in order, if it is a slice of `x`, perhaps
/// reversed, that only `concat` uses. As an operand of `concat`, it has all of the other axes.
std::optional<Shape> placesOf(const Operation& concat, const Value* piece, const Value* x,
                              int64_t axis) {
  if (const Operation* reverse = privateProducer(concat, piece, Op::reverse)) {
    const StaticCall call(*reverse);
    const Shape axes = call.has("axes") ? call.axes("axes", x->rank()) : iota(x->rank());
    if (axes != Shape{axis}) return std::nullopt;
    std::optional<Shape> places = placesOf(concat, reverse->operand("x"), x, axis);
    if (places) std::ranges::reverse(*places);
    return places;
  }
  const Operation* slice = privateProducer(concat, piece, Op::slice_by_index);
  if (!slice) slice = privateProducer(concat, piece, Op::slice_by_size);
  if (!slice || slice->operand("x") != x || !isStatic(piece->shape())) return std::nullopt;

  const StaticCall call(*slice);
  const auto list = [&](std::string_view param, int64_t absent) {
    return slice->operand(param) ? call.integers(param) : Shape(x->rank(), absent);
  };
  Shape steps = list("stride", 1);
  const int64_t step = std::exchange(steps[axis], 1);
  if (std::ranges::min(steps) < 0) return std::nullopt;
  const int64_t size = x->shape()[axis];
  int64_t first = list("begin", 0)[axis];
  if (first < 0) first += size;
  if (list("begin_mask", 0)[axis] != 0) first = step > 0 ? 0 : size - 1;
  Shape places = iota(piece->shape()[axis]);
  for (int64_t& place : places) place = first + place * step;
  return places;
}

/// The places that the pieces copy, one after another.
std::optional<Shape> placesOf(const Operation& concat, llvm::ArrayRef<Value*> pieces,
                              const Value* x, int64_t axis) {
  Shape all;
  for (const Value* piece : pieces) {
    const std::optional<Shape> places = placesOf(concat, piece, x, axis);
    if (!places) return std::nullopt;
    all.insert(all.end(), places->begin(), places->end());
  }
  return all;
}

/// `places` count down by one from `first`, and stay inside an axis of `size`.
bool countDown(Ints places, int64_t first, int64_t size) {
  return rankOf(places) < size &&
         std::ranges::all_of(places, [&](int64_t place) { return place == first--; });
}

/// concat(x[k], ..., x[1], x, x[n - 2], ..., x[n - 1 - m]) -> pad(x, [k, m], "reflect"), along one
/// of the last two axes of floats, if no slice has another user. It only moves elements.
bool fuseReflection(Operation& op, Rewriter& rewriter) {
  if (!isFloat(op.result()->dtype()) || !hasKnownSettings(op)) return false;
  const StaticCall call(op);
  const int64_t rank = call.rank("values");  // Scalars join into a vector.
  if (rank == 0 || call.flag("interleave")) return false;
  const int64_t axis = call.axis("axis", rank);
  const Values values = op.operandList("values");
  // Every other piece is shorter than the one that they reflect.
  const auto* middle = std::ranges::max_element(
      values, {}, [&](const Value* value) { return value->shape()[axis]; });
  Value* x = *middle;
  if (values.size() < 2 || axis < rank - 2 || !isStatic(x->shape())) return false;

  const auto before = placesOf(op, llvm::ArrayRef(values.begin(), middle), x, axis);
  const auto after = placesOf(op, llvm::ArrayRef(middle + 1, values.end()), x, axis);
  const int64_t size = x->shape()[axis];
  if (!before || !countDown(*before, rankOf(*before), size)) return false;
  if (!after || !countDown(*after, size - 2, size)) return false;
  Shape pad{rankOf(*before), rankOf(*after)};
  pad.resize(2 * (rank - axis));
  return rewriter.replace(op,
                          rewriter.create(Op::pad, {{"x", x}, {"pad", pad}, {"mode", "reflect"}}));
}

}  // namespace

std::span<const Pattern> reflectionPatterns() {
  static constexpr Pattern patterns[] = {{"fuse-reflection", Op::concat, fuseReflection}};
  return patterns;
}

}  // namespace milane::passes
