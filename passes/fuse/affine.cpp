#include "passes/fuse/affine.h"

#include <cmath>

#include "ir/eval/known_values.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

constexpr int64_t channelAxis[] = {1};

std::optional<Affine> ofBatchNorm(const Operation& op) {
  Value* x = op.operand("x");
  const auto vector = [&](std::string_view param, double absent) {
    return Coefficients::over(op.operand(param), absent, x->shape(), channelAxis);
  };
  const auto mean = vector("mean", 0);
  const auto variance = vector("variance", 1);
  const auto gamma = vector("gamma", 1);
  const auto beta = vector("beta", 0);
  if (!mean || !variance || !gamma || !beta || !hasKnownSettings(op)) return std::nullopt;
  const double epsilon = StaticCall(op).real("epsilon");
  const Coefficients scale =
      *gamma * variance->map([=](double v) { return 1 / std::sqrt(v + epsilon); });
  return Affine{x, scale, *beta + -1 * *mean * scale};
}

/// Moves `affine` to before the transposes and regroupings that only it uses. False if its
/// constants vary along an axis that one of them splits or joins.
bool hoist(Affine& affine) {
  while (const Operation* mover = affine.x->producer()) {
    if (!regrouped(mover) && !permOf(*mover)) break;
    const std::optional<Coefficients> scale = affine.scale.before(*mover);
    const std::optional<Coefficients> shift = affine.shift.before(*mover);
    if (!scale || !shift || !mover->operand("x")->hasOneUse()) return false;
    affine = {mover->operand("x"), *scale, *shift};
  }
  return true;
}

/// affine(layer(x)) -> layer(x) with other constants, also with transposes and regroupings between
/// the two, if nothing else uses any of them. See `absorbIntoProduct` and `absorbIntoNorm`. The new
/// constants are rounded, and the layer's own result is not.
bool absorbAffine(Operation& op, Rewriter& rewriter) {
  std::optional<Affine> affine = Affine::of(op);
  if (!affine || !affine->x->hasOneUse()) return false;
  Value* last = affine->x;
  if (!hoist(*affine)) return false;
  Operation* layer = affine->x->producer();
  if (!layer || !hasKnownSettings(*layer)) return false;

  rewriter.moveBefore(*layer);
  Value* fused = absorbIntoProduct(*layer, *affine, rewriter);
  if (!fused) fused = absorbIntoNorm(*layer, *affine, rewriter);
  rewriter.moveBefore(op);
  if (!fused) return false;
  if (last == affine->x) last = fused;
  rewriter.replace(*layer, fused);
  last->name.clear();
  return rewriter.replace(op, last);
}

/// x * gamma + beta or (x - mean) * gamma -> batch_norm(x), for an image and constants that vary
/// along its channels and no other axis, if the first step has no other user. That step is no
/// longer rounded.
bool fuseBatchNorm(Operation& op, Rewriter& rewriter) {
  if (op.resultCount() != 1 || op.result()->rank() != 4 || op.is(Op::batch_norm)) return false;
  const std::optional<Affine> second = Affine::of(op);
  if (!second || !second->x->hasOneUse() || !second->variesOnlyAlong(channelAxis)) return false;
  const Operation* step = second->x->producer();
  if (!step || step->parent() != op.parent() || step->is(Op::batch_norm)) return false;
  const std::optional<Affine> first = Affine::of(*step);
  if (!first || !first->variesOnlyAlong(channelAxis)) return false;

  // A single step that shifts has a scale of 1 or -1.
  const Coefficients mean = -1 * first->shift * first->scale;
  const Coefficients gamma = first->scale * second->scale;
  const Coefficients& beta = second->shift;
  if (gamma.is(1) || (mean.is(0) && beta.is(0)) || !gamma.areNormalHalves()) return false;
  if (!mean.areWithin(largestHalf) || !beta.areWithin(largestHalf)) return false;
  // Scalars are better left as they are: `batch_norm` would fix which axis holds the channels.
  if (mean.number() && gamma.number() && beta.number()) return false;
  Value* x = first->x;
  if (x->shape()[1] == unknownSize) return false;
  const auto vector = [&](const Coefficients& values) {
    return values.spread(x->shape(), channelAxis, x->dtype());
  };
  return rewriter.replace(op, rewriter.create(Op::batch_norm, {{"x", x},
                                                               {"mean", vector(mean)},
                                                               {"variance", vector(1)},
                                                               {"gamma", vector(gamma)},
                                                               {"beta", vector(beta)},
                                                               {"epsilon", 0.0}}));
}

}  // namespace

std::optional<Affine> Affine::of(const Operation& op) {
  if (!op.def()) return std::nullopt;
  if (op.is(Op::batch_norm)) return ofBatchNorm(op);
  if (!op.is(Op::add) && !op.is(Op::sub) && !op.is(Op::mul) && !op.is(Op::real_div))
    return std::nullopt;
  const bool isConstantFirst = !op.operand("y")->constant();
  Value* x = op.operand(isConstantFirst ? "y" : "x");
  const auto constant = Coefficients::of(*op.operand(isConstantFirst ? "x" : "y"), x->shape());
  if (!constant) return std::nullopt;
  if (op.is(Op::add)) return Affine{x, 1, *constant};
  if (op.is(Op::mul)) return Affine{x, *constant, 0};
  if (op.is(Op::sub))
    return isConstantFirst ? Affine{x, -1, *constant} : Affine{x, 1, -1 * *constant};
  if (isConstantFirst) return std::nullopt;
  return Affine{x, constant->reciprocal(), 0};
}

std::span<const Pattern> affinePatterns() {
  static constexpr Pattern patterns[] = {
      {"absorb-affine", anyOp, absorbAffine},
      {"fuse-batch-norm", anyOp, fuseBatchNorm},
  };
  return patterns;
}

}  // namespace milane::passes
