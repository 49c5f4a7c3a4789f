// Gradients of normalisations. A scale and a shift are taken out first, as arithmetic.
#include "ir/ops/named_axes.h"
#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

/// `legalise` knows this form around a mean of squares, and keeps the squares within fp16.
Expression inverseRoot(const Site& at, const Expression& x) {
  return unary(Op::rsqrt, x, {{"epsilon", at.call.tensor("epsilon")}});
}

Expression ofBareLayerNorm(const Backward& at) {
  const Shape axes = namedAxes(at.call);
  const auto mean = [&](const Expression& x) { return reduced(Op::reduce_mean, x, axes); };
  const Expression variance = mean(unary(Op::square, at.in("x") - mean(at.in("x"))));
  return (at.g() - mean(at.g()) - at.out() * mean(at.g() * at.out())) * inverseRoot(at, variance);
}

Expression standardisedOver(const Site& at, const Shape& axes) {
  return unary(Op::layer_norm, at.in("x"),
               {{"axes", axes}, {"epsilon", at.call.tensor("epsilon")}});
}

Value* coefficientsOf(const Site& at, std::string_view param, const Shape& axes) {
  return spanning(at.builder, at.value(param), at.call.shape("x"), axes);
}

Value* withGammaAndBeta(const Site& at, Expression x, const Shape& axes) {
  if (at.call.has("gamma")) x = x * coefficientsOf(at, "gamma", axes);
  if (at.call.has("beta")) x = x + coefficientsOf(at, "beta", axes);
  return at.build(x);
}

/// The axes of `x` from `first` on.
Shape trailingAxes(const Site& at, int64_t first) {
  const Shape all = iota(at.call.rank("x"));
  return {all.begin() + first, all.end()};
}

Value* expandLayerNorm(const Site& at) {
  if (!at.call.has("gamma") && !at.call.has("beta")) return nullptr;
  const Shape axes = namedAxes(at.call);
  return withGammaAndBeta(at, standardisedOver(at, axes), axes);
}

Value* expandInstanceNorm(const Site& at) {
  return withGammaAndBeta(at, standardisedOver(at, trailingAxes(at, 2)), {1});
}

Value* expandBatchNorm(const Site& at) {
  const Expression centred = at.in("x") - coefficientsOf(at, "mean", {1});
  return withGammaAndBeta(at, centred * inverseRoot(at, coefficientsOf(at, "variance", {1})), {1});
}

/// With n the result and r the inverse length, (g - n * sum(g * n)) * r.
Expression ofL2Norm(const Backward& at) {
  const Shape axes = trailingAxes(at, at.call.rank("x") - 3);
  return (at.g() - at.out() * reduced(Op::reduce_sum, at.g() * at.out(), axes)) *
         inverseRoot(at, reduced(Op::reduce_sum_square, at.in("x"), axes));
}

}  // namespace

Value* ofRmsNorm(const Site& at, Value* gradient) {
  const Operation* root = at.op.is(Op::mul) ? at.op.operand("y")->producer(Op::rsqrt) : nullptr;
  const Operation* mean = root ? root->operand("x")->producer(Op::reduce_mean) : nullptr;
  const Operation* square = mean ? mean->operand("x")->producer(Op::square) : nullptr;
  if (!square || square->operand("x") != at.op.operand("x") || !StaticCall(*mean).flag("keep_dims"))
    return nullptr;
  const Expression g = gradient;
  return at.build(
      (g - at.out() * reduced(Op::reduce_mean, g * at.out(), namedAxes(StaticCall(*mean)))) *
      at.in("y"));
}

std::vector<Rule> normRules() {
  return {
      {Op::layer_norm, {"x", "gamma", "beta"}, ofBareLayerNorm, expandLayerNorm},
      {Op::instance_norm, {"x", "gamma", "beta"}, nullptr, expandInstanceNorm},
      {Op::batch_norm, {"x", "mean", "variance", "gamma", "beta"}, nullptr, expandBatchNorm},
      {Op::l2_norm, {"x"}, ofL2Norm},
  };
}

}  // namespace milane::passes::gradients
