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
Declaration addCoefficients(Declaration& op, std::initializer_list<std::string_view> names,
                            int rank = 0) {
  for (std::string_view name : names) op.param(constant(name, T).rank(rank).as(Role::setting));
  Declaration later = op.revise(Opset::ios17).where(U, floats);
  for (std::string_view name : names) later.param(constant(name, U).rank(rank).as(Role::setting));
  return later;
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
  declareUnary(ops, Op::relu, "`max(x, 0)`.").evaluate(mapX<relu>).idempotent().trustedOnAne();
  declareUnary(ops, Op::sigmoid, "`1 / (1 + exp(-x))`.").evaluate(mapX<sigmoid>).trustedOnAne();
  declareUnary(ops, Op::silu, "`x * sigmoid(x)`.").evaluate(mapX<silu>).trustedOnAne();
  declareUnary(ops, Op::relu6, "`min(max(x, 0), 6)`.")
      .evaluate(mapX<relu6>)
      .idempotent()
      .trustedOnAne();
  declareUnary(ops, Op::softplus, "`log(1 + exp(x))`.").evaluate(mapX<softplus>);
  declareUnary(ops, Op::softsign, "`x / (1 + abs(x))`.").evaluate(mapX<softsign>).trustedOnAne();

  const auto withAlpha = [&](Op op, std::string_view doc, EvaluateOne kernel) {
    return addCoefficients(declareUnary(ops, op, doc).evaluate(kernel), {"alpha"});
  };
  withAlpha(Op::leaky_relu, "`alpha * x` where `x` is negative, and `x` elsewhere.",
            mapWithAlpha<leakyRelu>)
      .trustedOnAne();
  withAlpha(Op::elu, "`alpha * (exp(x) - 1)` where `x` is negative, and `x` elsewhere.",
            mapWithAlpha<elu>)
      .trustedOnAne();
  withAlpha(Op::thresholded_relu, "0 where `x` is less than `alpha`, and `x` elsewhere.",
            mapWithAlpha<thresholdedRelu>)
      .trustedOnAne();

  const auto withBoth = [&](Op op, std::string_view doc, EvaluateOne kernel) {
    return addCoefficients(declareUnary(ops, op, doc).evaluate(kernel), {"alpha", "beta"});
  };
  withBoth(Op::linear_activation, "`alpha * x + beta`.", mapWithAlphaAndBeta<affine>)
      .trustedOnAne();
  withBoth(Op::clamped_relu, "`min(leaky_relu(x, alpha), beta)`.", mapWithAlphaAndBeta<clampedRelu>)
      .trustedOnAne();
  withBoth(Op::scaled_tanh, "`alpha * tanh(beta * x)`.", mapWithAlphaAndBeta<scaledTanh>)
      .trustedOnAne();
  withBoth(Op::sigmoid_hard, "`alpha * x + beta`, limited to the range from 0 to 1.",
           mapWithAlphaAndBeta<hardSigmoid>)
      .trustedOnAne();

  addCoefficients(
      ops.declare(Op::prelu, "`leaky_relu`, with an `alpha` for each place along axis 1.")
          .where(T, floats)
          .param(input("x", T).rank(3, 5))
          .infer(inferPerChannel)
          .evaluate(evaluatePrelu),
      {"alpha"}, 1)
      .trustedOnAne();
  addCoefficients(ops.declare(Op::softplus_parametric,
                              "`alpha * softplus(beta * x)`, with an `alpha` and a `beta` for each "
                              "place along axis 1.")
                      .where(T, floats)
                      .param(input("x", T).rankAtLeast(3))
                      .infer(inferPerChannel)
                      .evaluate(evaluateParametricSoftplus),
                  {"alpha", "beta"}, 1);

  declareUnary(ops, Op::gelu,
               "`x` times the normal distribution function at `x`, or an approximation.")
      .param(choice("mode", {"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"})
                 .byDefault("EXACT"))
      .evaluate(evaluateGelu)
      .trustedOnAne();

  ops.declare(Op::softmax, "`exp(x)`, scaled to sum to 1 along `axis`.")
      .where(T, floats)
      .param(input("x", T))
      .param(scalar("axis", int32).byDefault(-1).as(Role::axisNumbers))
      .infer(inferSoftmax)
      .evaluate(evaluateSoftmax)
      .axes(AxisRule::aligned)
      .fails(Fails::never)
      .trustedOnAne();
}

}  // namespace milane::ir
