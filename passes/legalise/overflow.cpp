// Forms whose steps stay within fp16 wherever their result does.
#include <algorithm>
#include <cmath>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "ir/tensor/half.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// So many terms of at most 1 can be summed. The ANE's running sums overflow at 32768.
constexpr int64_t mostTerms = 32752;

int64_t termsOf(const Operation& reduction) {
  return elementCount(reduction.operand("x")->shape()) / elementCount(reduction.result()->shape());
}

/// relu(x) + log(1 + exp(-|x|)). The logarithm is a rational function, good to 0.06%, because the
/// sum with 1 would round a small result away.
Expression softplus(const Expression& x) {
  const Expression small = unary(Op::exp, unary(Op::abs, x) * -1);
  return unary(Op::relu, x) + small / polynomial(small, {1, 0.49215, -0.0502});
}

/// softplus(x) -> the form above. The ANE's own is reported to give 0 above 10.4.
bool spellOutSoftplus(Operation& op, Rewriter& rewriter) {
  return hasAneOperands(op) && replaceBy(op, softplus(op.operand("x")), rewriter);
}

/// softplus_parametric(x) -> alpha * softplus(beta * x), in the same form.
bool spellOutParametricSoftplus(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  Value* x = op.operand("x");
  Shape channels(x->rank(), 1);
  channels[1] = x->shape()[1];
  Value* alpha = rewriter.reshape(rewriter.cast(op.operand("alpha"), x->dtype()), channels);
  Value* beta = rewriter.reshape(rewriter.cast(op.operand("beta"), x->dtype()), channels);
  return replaceBy(op, softplus(Expression(x) * beta) * alpha, rewriter);
}

/// reduce_log_sum_exp(x) -> m + log(sum(exp(x - m))), where m is the largest element, made finite
/// so that an infinity does not meet itself. Each step is rounded.
bool subtractLargest(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op) || termsOf(op) > mostTerms) return false;
  Value* x = op.operand("x");
  const Shape axes = namedAxes(StaticCall(op));
  if (axes.empty()) return false;
  const Expression largest = unary(Op::clip, reduced(Op::reduce_max, x, axes),
                                   {{"alpha", lowestValue(fp16)}, {"beta", highestValue(fp16)}});
  const Expression sum = reduced(Op::reduce_sum, unary(Op::exp, x - largest), axes);
  Value* result = (logarithm(sum) + largest).build(rewriter);
  return rewriter.replace(op, rewriter.reshape(result, op.result()->shape()));
}

/// `x`, if `value` is x * x, square(x) or pow(x, 2).
Value* baseOfSquare(const Value& value) {
  const Operation* op = value.producer();
  if (!op || !op->def()) return nullptr;
  Value* x = op->operand("x");
  const bool squares = op->is(Op::square) || (op->is(Op::mul) && op->operand("y") == x) ||
                       (op->is(Op::pow) && uniformValue(*op->operand("y")) == 2);
  return squares && x->shape() == value.shape() ? x : nullptr;
}

/// `reduction(x * x) + epsilon`.
struct Squares {
  Value* x;
  const Operation* reduction;
  double epsilon;
};

std::optional<Squares> readSquares(const Value* value) {
  double epsilon = 0;
  if (const Operation* add = value->producer(Op::add)) {
    const bool leads = add->operand("x")->constant() != nullptr;
    epsilon = uniformValue(*add->operand(leads ? "x" : "y")).value_or(NAN);
    value = add->operand(leads ? "y" : "x");
    if (value->shape() != add->result()->shape()) return std::nullopt;
  }
  const Operation* reduction = value->producer();
  if (!reduction || !reduction->def()) return std::nullopt;
  Value* x = nullptr;
  if (reduction->is(Op::reduce_sum_square)) x = reduction->operand("x");
  if (reduction->is(Op::reduce_mean) || reduction->is(Op::reduce_sum)) {
    x = baseOfSquare(*reduction->operand("x"));
  }
  if (!x || !hasAneOperands(*reduction) || termsOf(*reduction) > mostTerms) return std::nullopt;
  return Squares{x, reduction, epsilon};
}

/// `x` is what `scaleBeforeSquaring` makes.
bool isScaled(const Value& x) {
  const Operation* division = x.producer(Op::real_div);
  const Operation* floored = division ? division->operand("y")->producer(Op::maximum) : nullptr;
  return floored && floored->operand("x")->producer(Op::reduce_max);
}

/// The ops that are `kind(x, root)`, or a `mul` the other way round, if `root` keeps its axes.
std::vector<Operation*> normsOf(const Value& x, const Value& root, Op kind) {
  std::vector<Operation*> norms;
  for (const Operand& use : root.uses()) {
    Operation& user = use.user();
    if (!user.is(kind) || root.rank() != x.rank()) continue;
    if (use.param == "y" ? user.operand("x") == &x : user.is(Op::mul) && user.operand("y") == &x) {
      norms.push_back(&user);
    }
  }
  return norms;
}

/// sqrt(mean(x^2) + epsilon) -> s * sqrt(mean(u^2) + epsilon / s^2), where u is x / s, and s is the
/// largest of |x| and sqrt(epsilon). Likewise for `rsqrt`, `pow` with 0.5 or -0.5, and a sum in
/// place of the mean. Where `x` is divided by the root, as in an RMS norm, s cancels.
///
/// The squares of `x` overflow from 256 and vanish below 0.0002, but those of u are at most 1. It
/// adds up to three roundings.
bool scaleBeforeSquaring(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op) || op.operand("x")->shape() != op.result()->shape()) return false;
  double exponent = op.is(Op::sqrt) ? 0.5 : -0.5;
  if (op.is(Op::pow)) exponent = uniformValue(*op.operand("y")).value_or(0);
  if (std::abs(exponent) != 0.5) return false;
  const std::optional<Squares> squares = readSquares(op.operand("x"));
  if (!squares || isScaled(*squares->x)) return false;
  const double epsilon = squares->epsilon + (op.is(Op::rsqrt) ? StaticCall(op).real("epsilon") : 0);
  const Shape axes = namedAxes(StaticCall(*squares->reduction));
  const bool fits = epsilon >= 0 && epsilon <= highestValue(fp16);  // NaN does not.
  if (!fits || axes.empty()) return false;

  Value* x = squares->x;
  const double count = squares->reduction->is(Op::reduce_mean) ? termsOf(*squares->reduction) : 1;
  const Expression largest = reduced(Op::reduce_max, unary(Op::abs, x), axes);
  const Expression scale =
      binary(Op::maximum, largest, std::max(std::sqrt(epsilon), smallestNormalHalf));
  const Expression scaled = x / scale;
  Expression sum = reduced(Op::reduce_sum_square, scaled, axes);
  if (epsilon > 0)
    sum = sum + unary(Op::square, std::max(std::sqrt(count * epsilon), smallestHalf) / scale);
  Expression root = exponent > 0 ? unary(Op::sqrt, sum) : unary(Op::rsqrt, sum, {{"epsilon", 0.0}});
  if (count > 1) root = root * std::pow(count, -exponent);

  const Op dividing = exponent > 0 ? Op::real_div : Op::mul;
  for (Operation* norm : normsOf(*x, *op.result(), dividing)) {
    rewriter.replace(*norm, binary(dividing, scaled, root).build(rewriter));
  }
  Value* unscaled = (exponent > 0 ? root * scale : root / scale).build(rewriter);
  return rewriter.replace(op, rewriter.reshape(unscaled, op.result()->shape()));
}

}  // namespace

std::span<const Pattern> overflowPatterns() {
  static constexpr Pattern patterns[] = {
      {"spell-out-softplus", Op::softplus, spellOutSoftplus},
      {"spell-out-parametric-softplus", Op::softplus_parametric, spellOutParametricSoftplus},
      {"subtract-largest", Op::reduce_log_sum_exp, subtractLargest},
      {"scale-before-rsqrt", Op::rsqrt, scaleBeforeSquaring},
      {"scale-before-sqrt", Op::sqrt, scaleBeforeSquaring},
      {"scale-before-pow", Op::pow, scaleBeforeSquaring},
  };
  return patterns;
}

}  // namespace milane::passes
