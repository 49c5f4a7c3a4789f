// Ops that only rearrange a `constexpr_*` weight, which folding would have to decompress. Each
// element keeps its code, scale and palette, so no rounding changes.
#include <llvm/ADT/STLExtras.h>

#include "passes/rewrite/match.h"
#include "passes/rewrite/weights.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// The view of `x` that each result of `op` is, or none.
std::vector<View> viewsTakenBy(const Operation& op, const Shape& x) {
  if (std::optional<Shape> perm = permOf(op)) return {{Shape(x.size()), x, *std::move(perm)}};
  if (onlyMovesUnits(op)) return {View::movingUnits(x, op.result()->shape())};
  std::vector<View> views;
  for (const Cuts& cuts : partsTakenBy(op)) {
    View& view = views.emplace_back();
    for (const Cut& cut : cuts) {
      if (cut.step != 1) return {};
      if (!cut.dropsAxis) view.order.push_back(rankOf(view.first));
      view.first.push_back(cut.first);
      view.count.push_back(cut.count);
    }
  }
  return views;
}

/// move(constexpr(data, scales...)) -> constexpr(move(data), move(scales)...), for a transpose, a
/// reshape that only moves axes of size 1, and a slice or split with stride 1 that leaves blocks
/// equal and palette entries whole.
bool rearrangeCompressed(Operation& op, Rewriter& rewriter) {
  Value* x = op.operand("x");
  const Operation* weight = x ? x->producer() : nullptr;
  if (!weight || !weight->def() || !weight->def()->isCompressed) return false;
  const std::vector<View> views = viewsTakenBy(op, x->shape());
  const auto fits = [&](const View& view) { return canRearrange(*x, view); };
  if (views.empty() || !llvm::all_of(views, fits)) return false;
  Values results;
  for (const View& view : views) results.push_back(rearrange(*x, view, rewriter));
  return rewriter.replace(op, results);
}

}  // namespace

std::span<const Pattern> compressedWeightPatterns() {
  static constexpr Pattern patterns[] = {{"rearrange-compressed", anyOp, rearrangeCompressed}};
  return patterns;
}

}  // namespace milane::passes
