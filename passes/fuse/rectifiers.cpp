// `leaky_relu` and `prelu`: `x` where it is positive, and `alpha * x` elsewhere. With one constant
// for the slope, the rounding stays as it is. A slope of 0 no longer makes NaN of +infinity.
#include "passes/fuse/formula.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// Replaces `op`, if `alpha` is one number or varies along one axis. That axis is transposed to the
/// channels and back, which in a channels-last network cancels the transposes around it.
bool replaceByRectifier(Operation& op, Rewriter& rewriter, Value* x, const Coefficients& alpha) {
  if (!alpha.areNormalHalves()) return false;
  if (alpha.number()) {
    return rewriter.replace(
        op, rewriter.create(Op::leaky_relu, {{"x", x}, {"alpha", alpha.to(x->dtype())}}));
  }
  const Shape axes = alpha.axes(x->rank());
  if (axes.size() != 1 || x->rank() < 3 || x->rank() > 5) return false;
  // Only a formula of several steps pays for two transposes.
  if (axes[0] != 1 && !isArithmetic(op)) return false;
  const Shape perm = asChannels(axes[0], x->rank());
  Value* y = rewriter.create(Op::prelu, {{"x", rewriter.transpose(x, perm)},
                                         {"alpha", alpha.spread(x->shape(), axes, x->dtype())}});
  return rewriter.replace(op, rewriter.transpose(y, undoing(perm)));
}

/// The `alpha` for which `scaled` is `alpha * x`.
std::optional<Coefficients> slopeOf(Formula& formula, const Value* scaled, const Value* x) {
  Sum sum = formula.read(scaled);
  return sum.terms.size() == 1 ? sum.take({x}) : std::nullopt;
}

/// The other operand of a binary op, if `param` is a zero that does not grow it.
Value* againstZero(const Operation& op, std::string_view param) {
  Value* other = op.operand(param == "x" ? "y" : "x");
  const auto constant = Coefficients::of(*op.operand(param), other->shape());
  return constant && constant->is(0) ? other : nullptr;
}

/// The `v` of relu(v), maximum(v, 0) or minimum(v, 0); or null.
Value* clippedAtZero(const Operation* op) {
  if (!op || !op->def()) return nullptr;
  if (op->is(Op::relu)) return op->operand("x");
  if (!op->is(Op::maximum) && !op->is(Op::minimum)) return nullptr;
  Value* first = againstZero(*op, "y");
  return first ? first : againstZero(*op, "x");
}

/// maximum(x, alpha * x) -> rectifier, if alpha <= 1 and the product has no other user; and the
/// same for minimum, if alpha >= 1.
bool fuseExtremum(Operation& op, Rewriter& rewriter) {
  if (!isFloat(op.result()->dtype())) return false;
  const double sign = op.is(Op::maximum) ? 1 : -1;
  for (const auto& [plain, scaled] : {std::pair("x", "y"), std::pair("y", "x")}) {
    Value* x = op.operand(plain);
    Formula formula(op, *x);
    const std::optional<Coefficients> alpha = slopeOf(formula, op.operand(scaled), x);
    if (!alpha || !formula.isPrivate()) continue;
    const bool picksX = alpha->map([=](double a) { return sign * a <= sign ? 1 : 0; }).is(1);
    return picksX && replaceByRectifier(op, rewriter, x, *alpha);
  }
  return false;
}

/// select(x > 0, x, alpha * x) -> rectifier, with any of the four orderings as the condition, if
/// neither that nor the product has another user.
bool fuseSelect(Operation& op, Rewriter& rewriter) {
  const Operation* test = op.operand("cond")->producer();
  if (!test || !isFloat(op.result()->dtype())) return false;
  const bool isGreater = test->is(Op::greater) || test->is(Op::greater_equal);
  if (!isGreater && !test->is(Op::less) && !test->is(Op::less_equal)) return false;
  for (const std::string_view zero : {"x", "y"}) {
    Value* x = againstZero(*test, zero);
    const bool isPositive = isGreater == (zero == "y");
    if (!x || x != op.operand(isPositive ? "a" : "b")) continue;
    Formula formula(op, *x);
    formula.include(*test);
    const std::optional<Coefficients> alpha =
        slopeOf(formula, op.operand(isPositive ? "b" : "a"), x);
    return alpha && formula.isPrivate() && replaceByRectifier(op, rewriter, x, *alpha);
  }
  return false;
}

/// The `alpha` for which `op` is `positive + alpha * min(x, 0)`, with `negative` as that minimum or
/// as max(-x, 0).
std::optional<Coefficients> slopeOfHalves(const Operation& op, const Value* x,
                                          const Operation& positive, const Operation& negative) {
  Formula formula(op, *x);
  formula.include(positive);
  formula.include(negative);
  const double sign = negative.is(Op::minimum) ? 1 : -1;
  if (!formula.read(clippedAtZero(&negative)).is({{sign, {x}}})) return std::nullopt;
  Sum whole = formula.read(op.result());
  const std::optional<Coefficients> slope = whole.take({negative.result()});
  if (!slope || !whole.is({{1, {positive.result()}}}) || !formula.isPrivate()) return std::nullopt;
  return *slope * sign;
}

/// relu(x) - alpha * relu(-x) -> rectifier, and the same for max(x, 0) + alpha * min(x, 0). In any
/// order, if no step has another user.
bool fuseHalves(Operation& op, Rewriter& rewriter) {
  if (!isArithmetic(op)) return false;
  llvm::SmallVector<const Operation*> halves;
  for (const Value* value : ingredientsOf(op.result())) {
    if (clippedAtZero(value->producer())) halves.push_back(value->producer());
  }
  for (const Operation* positive : halves) {
    Value* x = clippedAtZero(positive);
    if (positive->is(Op::minimum) || x->hasOneUse()) continue;
    for (const Operation* negative : halves) {
      const std::optional<Coefficients> alpha = slopeOfHalves(op, x, *positive, *negative);
      if (alpha) return replaceByRectifier(op, rewriter, x, *alpha);
    }
  }
  return false;
}

/// prelu(x, alpha) -> leaky_relu(x, alpha), if all channels have one slope. It needs no axis order.
bool narrowPrelu(Operation& op, Rewriter& rewriter) {
  const Value& alpha = *op.operand("alpha");
  const std::optional<double> slope = uniformValue(alpha);
  if (!slope || op.opset) return false;
  const Tensor scalar = scalarTensor(alpha.dtype(), *slope);
  return rewriter.replace(
      op, rewriter.create(Op::leaky_relu, {{"x", op.operand("x")}, {"alpha", scalar}}));
}

}  // namespace

std::span<const Pattern> rectifierPatterns() {
  static constexpr Pattern patterns[] = {
      {"fuse-maximum", Op::maximum, fuseExtremum},     {"fuse-minimum", Op::minimum, fuseExtremum},
      {"fuse-select", Op::select, fuseSelect},         {"fuse-added-halves", Op::add, fuseHalves},
      {"fuse-subtracted-halves", Op::sub, fuseHalves}, {"narrow-prelu", Op::prelu, narrowPrelu},
  };
  return patterns;
}

}  // namespace milane::passes
