// Borders that the ANE's `pad` cannot make: on any axis before the last two, and before H14 those
// that copy elements.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/selection.h"

namespace milane::passes {
namespace {

/// For each place on a padded axis, the one of the `size` original places that it copies.
Shape copiedPlaces(int64_t size, int64_t before, int64_t after, bool reflects) {
  const int64_t period = 2 * (size - 1);
  Shape places;
  for (int64_t i = -before; i < size + after; ++i) {
    if (reflects && period > 0) {
      const int64_t phase = std::abs(i) % period;
      places.push_back(std::min(phase, period - phase));
    } else {
      places.push_back(std::clamp<int64_t>(i, 0, size - 1));
    }
  }
  return places;
}

/// A `tile`, so that a large border is not written out as a constant.
Value* border(const Tensor& filler, Shape shape, int64_t axis, int64_t width, OpBuilder& builder) {
  shape[axis] = width;
  return builder.create(Op::tile,
                        {{"x", filler.reshaped(Shape(shape.size(), 1))}, {"reps", shape}});
}

/// pad(x) -> concat(border, x, border) on each axis that the chip cannot pad, where a border is a
/// constant, or slices of `x` reversed or tiled. A `pad` for the other axes follows. Exact.
template <bool CanCopyBorders>
bool joinBorders(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  const StaticCall call(op);
  Value* x = op.operand("x");
  const std::string_view mode = call.text("mode");
  const bool copies = mode != "constant";
  Shape widths = call.integers("pad");
  widths.insert(widths.begin(), 2 * x->rank() - std::ssize(widths), 0);

  Shape axes;
  std::vector<Selection> selections;
  for (int64_t axis = 0; axis < x->rank() - (copies && !CanCopyBorders ? 0 : 2); ++axis) {
    const int64_t size = x->shape()[axis];
    if (op.result()->shape()[axis] == size) continue;
    axes.push_back(axis);
    if (!copies) continue;
    if (op.result()->shape()[axis] > longestListed) return false;
    std::optional<Selection> selection = Selection::plan(
        copiedPlaces(size, widths[2 * axis], widths[2 * axis + 1], mode == "reflect"), Shape{size});
    if (!selection) return false;
    selections.push_back(*std::move(selection));
  }
  if (axes.empty()) return false;

  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const int64_t before = std::exchange(widths[2 * axis], 0);
    const int64_t after = std::exchange(widths[2 * axis + 1], 0);
    if (copies) {
      x = selections[i].build({x}, axis, rewriter);
      continue;
    }
    const Tensor& filler = call.tensor("constant_val");
    Values parts;
    if (before > 0) parts.push_back(border(filler, x->shape(), axis, before, rewriter));
    parts.push_back(x);
    if (after > 0) parts.push_back(border(filler, x->shape(), axis, after, rewriter));
    x = join(parts, axis, rewriter);
  }
  if (x->shape() != op.result()->shape()) {
    x = rewriter.create(
        Op::pad,
        {{"x", x}, {"pad", widths}, {"mode", mode}, {"constant_val", op.operand("constant_val")}});
  }
  return rewriter.replace(op, x);
}

}  // namespace

std::span<const Pattern> paddingPatterns(Chip chip) {
  static constexpr Pattern before14[] = {{"join-borders", Op::pad, joinBorders<false>}};
  static constexpr Pattern since14[] = {{"join-borders", Op::pad, joinBorders<true>}};
  return chip < Chip::h14 ? before14 : since14;
}

}  // namespace milane::passes
