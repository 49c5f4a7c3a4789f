// The activation functions of neural networks.
#include "ir/kernels/activations.h"

#include <cmath>
#include <numbers>

#include "ir/ops/elementwise.h"

namespace milane::ir {
namespace {

float silu(float x) { return x * sigmoid(x); }

float exactGelu(float x) { return 0.5F * x * std::erfc(-x / std::numbers::sqrt2_v<float>); }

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
