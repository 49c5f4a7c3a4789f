// The activation functions of neural networks.
#include "ir/tensor/kernels/activations.h"

#include <cmath>
#include <functional>
#include <numbers>

#include "ir/ops/elementwise.h"

namespace milane::ir {
namespace {

float silu(float x) { return x * sigmoid(x); }

float relu6(float x) { return std::min(relu(x), 6.0F); }

/// In a form that does not overflow.
float softplus(float x) { return relu(x) + std::log1p(std::exp(-std::abs(x))); }

float softsign(float x) { return std::isinf(x) ? std::copysign(1.0F, x) : x / (1 + std::abs(x)); }

float leakyRelu(float x, float alpha) { return x < 0 ? alpha * x : x; }
float elu(float x, float alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
float thresholdedRelu(float x, float alpha) { return x < alpha ? 0 : x; }

float affine(float x, float alpha, float beta) { return alpha * x + beta; }
float clampedRelu(float x, float alpha, float beta) { return std::min(leakyRelu(x, alpha), beta); }
float scaledTanh(float x, float alpha, float beta) { return alpha * hyperbolicTangent(beta * x); }
float hardSigmoid(float x, float alpha, float beta) {
  return std::min(relu(alpha * x + beta), 1.0F);
}

float exactGelu(float x) {
  return 0.5F * x * complementaryError(-x * (1 / std::numbers::sqrt2_v<float>));
}

float tanhGelu(float x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), and 2 * sqrt(2 / pi) is 1.5957691.
  return x * sigmoid(1.5957691F * (x + 0.044715F * x * x * x));
}

float sigmoidGelu(float x) { return x * sigmoid(1.702F * x); }

Tensor evaluateGelu(const Call& call) {
  const std::string_view mode = call.text("mode");
  if (mode == "EXACT") return mapX<exactGelu>(call);
  return mode == "TANH_APPROXIMATION" ? mapX<tanhGelu>(call) : mapX<sigmoidGelu>(call);
}

template <float (*function)(float, float)>
Tensor mapWithAlpha(const Call& call) {
  const auto alpha = static_cast<float>(call.real("alpha"));
  return mapElements<float>(call.tensor("x"), [=](float x) { return function(x, alpha); });
}

template <float (*function)(float, float, float)>
Tensor mapWithAlphaAndBeta(const Call& call) {
  const auto alpha = static_cast<float>(call.real("alpha"));
  const auto beta = static_cast<float>(call.real("beta"));
  return mapElements<float>(call.tensor("x"), [=](float x) { return function(x, alpha, beta); });
}

/// Ends a declaration with its coefficients. From ios17, they need not have the precision of `x`.
void addCoefficients(Declaration& op, std::initializer_list<std::string_view> names, int rank = 0) {
  for (std::string_view name : names) op.param(constant(name, T).rank(rank).as(Role::setting));
  Declaration later = op.revise(Opset::ios17).where(U, floats);
  for (std::string_view name : names) later.param(constant(name, U).rank(rank).as(Role::setting));
}

Type inferPerChannel(const Call& call) {
  const Shape& x = call.shape("x");
  for (std::string_view param : {"alpha", "beta"}) {
    if (!call.has(param)) continue;
    call.requireShape(param, Shape{x[1]}, fmt::format("for 'x' of shape {}", shapeText(x)));
  }
  return call.type("x");
}

/// `function(x, coefficient)`, with the coefficient for each element's place along axis 1.
template <class Function>
Tensor zipChannels(const Tensor& x, const Tensor& coefficients, Function function) {
  Shape column(x.shape().size() - 1, 1);
  column[0] = coefficients.size();
  return zipElements<float>(x, coefficients.reshaped(column), x.shape(), function);
}

Tensor evaluatePrelu(const Call& call) {
  return zipChannels(call.tensor("x"), call.tensor("alpha"),
                     [](float x, float alpha) { return leakyRelu(x, alpha); });
}

Tensor evaluateParametricSoftplus(const Call& call) {
  const Tensor unscaled = zipChannels(call.tensor("x"), call.tensor("beta"),
                                      [](float x, float beta) { return softplus(beta * x); });
  return zipChannels(unscaled, call.tensor("alpha"), std::multiplies());
}

Type inferSoftmax(const Call& call) {
  call.axis("axis", call.rank("x"));
  return call.type("x");
}

Tensor evaluateSoftmax(const Call& call) {
  return softmax(call.tensor("x"), call.axis("axis", call.rank("x")));
}

}  // namespace

void declareActivations(OpTable& ops) {
  declareUnary(ops, "relu", "`max(x, 0)`.").evaluate(mapX<relu>);
  declareUnary(ops, "sigmoid", "`1 / (1 + exp(-x))`.").evaluate(mapX<sigmoid>);
  declareUnary(ops, "silu", "`x * sigmoid(x)`.").evaluate(mapX<silu>);
  declareUnary(ops, "relu6", "`min(max(x, 0), 6)`.").evaluate(mapX<relu6>);
  declareUnary(ops, "softplus", "`log(1 + exp(x))`.").evaluate(mapX<softplus>);
  declareUnary(ops, "softsign", "`x / (1 + abs(x))`.").evaluate(mapX<softsign>);

  const auto withAlpha = [&](std::string_view name, std::string_view doc, EvaluateOne kernel) {
    addCoefficients(declareUnary(ops, name, doc).evaluate(kernel), {"alpha"});
  };
  withAlpha("leaky_relu", "`alpha * x` where `x` is negative, and `x` elsewhere.",
            mapWithAlpha<leakyRelu>);
  withAlpha("elu", "`alpha * (exp(x) - 1)` where `x` is negative, and `x` elsewhere.",
            mapWithAlpha<elu>);
  withAlpha("thresholded_relu", "0 where `x` is less than `alpha`, and `x` elsewhere.",
            mapWithAlpha<thresholdedRelu>);

  const auto withBoth = [&](std::string_view name, std::string_view doc, EvaluateOne kernel) {
    addCoefficients(declareUnary(ops, name, doc).evaluate(kernel), {"alpha", "beta"});
  };
  withBoth("linear_activation", "`alpha * x + beta`.", mapWithAlphaAndBeta<affine>);
  withBoth("clamped_relu", "`min(leaky_relu(x, alpha), beta)`.", mapWithAlphaAndBeta<clampedRelu>);
  withBoth("scaled_tanh", "`alpha * tanh(beta * x)`.", mapWithAlphaAndBeta<scaledTanh>);
  withBoth("sigmoid_hard", "`alpha * x + beta`, limited to the range from 0 to 1.",
           mapWithAlphaAndBeta<hardSigmoid>);

  addCoefficients(ops.declare("prelu", "`leaky_relu`, with an `alpha` for each place along axis 1.")
                      .where(T, floats)
                      .param(input("x", T).rank(3, 5))
                      .infer(inferPerChannel)
                      .evaluate(evaluatePrelu),
                  {"alpha"}, 1);
  addCoefficients(ops.declare("softplus_parametric",
                              "`alpha * softplus(beta * x)`, with an `alpha` and a `beta` for each "
                              "place along axis 1.")
                      .where(T, floats)
                      .param(input("x", T).rankAtLeast(3))
                      .infer(inferPerChannel)
                      .evaluate(evaluateParametricSoftplus),
                  {"alpha", "beta"}, 1);

  declareUnary(ops, "gelu",
               "`x` times the normal distribution function at `x`, or an approximation.")
      .param(choice("mode", {"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"})
                 .byDefault("EXACT"))
      .evaluate(evaluateGelu);

  ops.declare("softmax", "`exp(x)`, scaled to sum to 1 along `axis`.")
      .where(T, floats)
      .param(input("x", T))
      .param(scalar("axis", int32).byDefault(-1).as(Role::axisNumbers))
      .infer(inferSoftmax)
      .evaluate(evaluateSoftmax)
      .axes(AxisRule::aligned);
}

}  // namespace milane::ir
