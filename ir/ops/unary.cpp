// Elementwise functions of one tensor.
#include <cmath>

#include "ir/ops/elementwise.h"

namespace milane::ir {
namespace {

float squareRoot(float x) { return std::sqrt(x); }
float hyperbolicTangent(float x) { return std::tanh(x); }

Tensor evaluateRsqrt(const Call& call) {
  const auto epsilon = static_cast<float>(call.real("epsilon"));
  return mapElements<float>(call.tensor("x"), [=](float x) { return 1 / std::sqrt(x + epsilon); });
}

Tensor evaluateClip(const Call& call) {
  const auto low = static_cast<float>(call.real("alpha"));
  const auto high = static_cast<float>(call.real("beta"));
  return mapElements<float>(call.tensor("x"),
                            [=](float x) { return std::min(std::max(x, low), high); });
}

Type inferCast(const Call& call) { return {*parseDType(call.text("dtype")), call.shape("x")}; }

Tensor passX(const Call& call) { return call.tensor("x"); }

/// From ios17, `epsilon` need not have the precision of `x`.
void addEpsilon(Declaration& op, double byDefault) {
  op.param(scalar("epsilon", T).byDefault(byDefault))
      .revise(Opset::ios17)
      .param(scalar("epsilon", floats).byDefault(byDefault));
}

}  // namespace

void declareUnaryOps(OpTable& ops) {
  declareUnary(ops, "sqrt", "The square root of each element.").evaluate(mapX<squareRoot>);
  declareUnary(ops, "tanh", "The hyperbolic tangent of each element.")
      .evaluate(mapX<hyperbolicTangent>);
  addEpsilon(declareUnary(ops, "rsqrt", "`1 / sqrt(x + epsilon)`.").evaluate(evaluateRsqrt), 1e-12);

  declareUnary(ops, "clip", "Limits each element to the range from `alpha` to `beta`.")
      .param(scalar("alpha", T))
      .param(scalar("beta", T))
      .evaluate(evaluateClip);

  declareUnary(ops, "cast", "Converts to `dtype`. A float becomes an integer by truncation.")
      .where(T, numbersAndBool)
      .param(choice("dtype", {"fp16", "fp32", "int32", "bool"}))
      .infer(inferCast)
      .evaluate(passX)
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers)
      .param(
          choice("dtype", {"fp16", "fp32", "int32", "bool", "int8", "uint8", "int16", "uint16"}));

  declareUnary(ops, "identity", "`x` itself, under another name.")
      .where(T, DTypeSet::all())
      .param(input("x", T).ofKind(std::nullopt))
      .evaluate([](const Call& call) { return Data{call.datum("x")}; })
      .movesElements();
}

}  // namespace milane::ir
