// Norms along an axis that is too long for the chip. `split` can cut a reduction, but not a norm.
#include <array>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "ir/tensor/half.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "target/limits.h"

namespace milane::passes {
namespace {

/// norm(x) -> u * rsqrt(mean(u^2) + epsilon / s^2) * gamma + beta, where u is (x - mean(x)) / s,
/// and s is the largest magnitude of that difference, so that no square overflows. Each step is
/// rounded.
template <Chip chip>
bool spellOutLongNorm(Operation& op, Rewriter& rewriter) {
  constexpr target::Limits limits = target::limitsOf(chip);
  Value* x = op.operand("x");
  if (llvm::none_of(x->shape(), [&](int64_t size) { return size > limits.extent; }) ||
      !hasAneOperands(op))
    return false;
  const StaticCall call(op);
  const bool isByChannel = op.is(Op::instance_norm);
  const Shape all = iota(x->rank());
  const Shape axes = isByChannel ? Shape(all.begin() + 2, all.end()) : namedAxes(call);
  const double floor = std::sqrt(call.real("epsilon"));
  if (llvm::none_of(axes, [&](int64_t axis) { return x->shape()[axis] > limits.extent; }) ||
      !(floor >= 0))
    return false;

  const Expression centred = x - reduced(Op::reduce_mean, x, axes);
  const Expression scale =
      binary(Op::maximum, reduced(Op::reduce_max, unary(Op::abs, centred), axes),
             std::max(floor, smallestNormalHalf));
  const Expression scaled = centred / scale;
  const Expression spread = reduced(Op::reduce_mean, unary(Op::square, scaled), axes) +
                            unary(Op::square, std::max(floor, smallestHalf) / scale);
  Expression result = scaled * unary(Op::rsqrt, spread, {{"epsilon", 0.0}});
  Shape aligned(x->rank(), 1);
  for (const int64_t axis : isByChannel ? Shape{1} : axes) aligned[axis] = x->shape()[axis];
  for (const auto& [param, kind] : {std::pair("gamma", Op::mul), std::pair("beta", Op::add)}) {
    Value* given = op.operand(param);
    if (given)
      result = binary(kind, result, rewriter.reshape(rewriter.cast(given, x->dtype()), aligned));
  }
  return replaceBy(op, result, rewriter);
}

template <Chip chip>
constexpr std::array patternsFor = {
    Pattern{"spell-out-long-norm", Op::instance_norm, spellOutLongNorm<chip>},
    Pattern{"spell-out-long-norm", Op::layer_norm, spellOutLongNorm<chip>}};

}  // namespace

std::span<const Pattern> longNormPatterns(Chip chip) {
  const bool isNarrow = target::limitsOf(chip).extent == target::limitsOf(Chip::h13).extent;
  return isNarrow ? patternsFor<Chip::h13> : patternsFor<Chip::h18>;
}

}  // namespace milane::passes
