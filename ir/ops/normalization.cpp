// Ops that rescale a tensor by its own statistics.
#include <functional>

#include "ir/kernels/map.h"
#include "ir/kernels/reduction.h"
#include "ir/op_table.h"
#include "ir/ops/named_axes.h"

namespace milane::ir {
namespace {

Type inferLayerNorm(const Call& call) {
  const Shape axes = namedAxes(call);
  const Shape sizes = permuted(call.shape("x"), axes);
  for (std::string_view param : {"gamma", "beta"}) {
    if (!call.has(param) || compatible(call.shape(param), sizes)) continue;
    call.requireShape(
        param, sizes,
        fmt::format("for axes {} of 'x' of shape {}", intsText(axes), shapeText(call.shape("x"))));
  }
  return call.type("x");
}

Tensor evaluateLayerNorm(const Call& call) {
  const Shape& shape = call.shape("x");
  const Shape axes = namedAxes(call);
  Shape aligned(shape.size(), 1);
  for (int64_t axis : axes) aligned[axis] = shape[axis];
  Tensor result = standardised(call.tensor("x"), axes, call.real("epsilon"));
  const auto apply = [&](std::string_view param, auto function) {
    if (!call.has(param)) return;
    result = zipElements<float>(result, call.tensor(param).reshaped(aligned), shape, function);
  };
  apply("gamma", std::multiplies());
  apply("beta", std::plus());
  return result;
}

Param coefficients(std::string_view name, TypeVariable type) {
  return constant(name, type).optional().as(Role::overNamedAxes);
}

}  // namespace

void declareNormalizations(OpTable& ops) {
  ops.declare(
         "layer_norm",
         "`gamma * (x - mean) / sqrt(variance + epsilon) + beta`, with mean and variance taken "
         "over `axes`. `gamma` and `beta` have those axes, in the order that `x` has them.")
      .where(T, floats)
      .param(input("x", T))
      .param(axesOfX())
      .param(coefficients("gamma", T))
      .param(coefficients("beta", T))
      .param(scalar("epsilon", T).byDefault(1e-5))
      .infer(inferLayerNorm)
      .evaluate(evaluateLayerNorm)
      .axes(AxisRule::aligned)
      .revise(Opset::ios17)
      .where(U, floats)
      .param(coefficients("gamma", U))
      .param(coefficients("beta", U))
      .param(scalar("epsilon", U).byDefault(1e-5));
}

}  // namespace milane::ir
