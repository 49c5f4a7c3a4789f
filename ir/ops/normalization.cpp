// Ops that rescale a tensor by statistics, stored or its own.
#include <cmath>
#include <functional>

#include "ir/ops/elementwise.h"
#include "ir/ops/named_axes.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/pooling.h"
#include "ir/tensor/kernels/reduction.h"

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

/// `coefficients`, which span `axes` of `x`, with size 1 at the others.
Tensor alignedToX(const Call& call, const Tensor& coefficients, Ints axes) {
  const Shape& shape = call.shape("x");
  Shape aligned(shape.size(), 1);
  for (int64_t axis : axes) aligned[axis] = shape[axis];
  return coefficients.reshaped(aligned);
}

/// `gamma * normalised + beta`, where those two span `axes`.
Tensor scaledAndShifted(const Call& call, Tensor normalised, Ints axes) {
  const auto apply = [&](std::string_view param, auto function) {
    if (!call.has(param)) return;
    normalised = zipElements<float>(normalised, alignedToX(call, call.tensor(param), axes),
                                    call.shape("x"), function);
  };
  apply("gamma", std::multiplies());
  apply("beta", std::plus());
  return normalised;
}

Tensor evaluateLayerNorm(const Call& call) {
  const Shape axes = namedAxes(call);
  const Tensor& x = call.tensor("x");
  if (axes == Shape{call.rank("x") - 1} && x.size() > 0 && call.has("gamma") && call.has("beta")) {
    return standardisedRows(x, x.shape().back(), call.real("epsilon"),
                            Elements<float>(call.tensor("gamma")).data(),
                            Elements<float>(call.tensor("beta")).data());
  }
  return scaledAndShifted(call, standardised(x, axes, call.real("epsilon")), axes);
}

constexpr int64_t channelAxis[] = {1};

/// The axes of `x` from `first` on.
Shape axesFrom(const Call& call, int64_t first) {
  const Shape all = iota(call.rank("x"));
  return {all.begin() + first, all.end()};
}

Type inferPerChannel(const Call& call) {
  const Shape& x = call.shape("x");
  for (std::string_view param : {"mean", "variance", "gamma", "beta"}) {
    if (call.count(param) == 0 || compatible(call.shape(param)[0], x[1])) continue;
    call.requireShape(param, Shape{x[1]},
                      fmt::format("for the channels of 'x' of shape {}", shapeText(x)));
  }
  return call.type("x");
}

/// `sqrt(squares + epsilon)`.
Tensor spreadOf(const Call& call, const Tensor& squares) {
  return mapElements<double>(
      squares, [epsilon = call.real("epsilon")](double v) { return std::sqrt(v + epsilon); });
}

Tensor evaluateBatchNorm(const Call& call) {
  const Shape& shape = call.shape("x");
  const Tensor centre = alignedToX(call, call.tensor("mean"), channelAxis);
  const Tensor spread = alignedToX(call, spreadOf(call, call.tensor("variance")), channelAxis);
  const Tensor deviation = zipElements<float>(call.tensor("x"), centre, shape, std::minus());
  return scaledAndShifted(call, zipElements<float>(deviation, spread, shape, std::divides()),
                          channelAxis);
}

Tensor evaluateInstanceNorm(const Call& call) {
  return scaledAndShifted(
      call, standardised(call.tensor("x"), axesFrom(call, 2), call.real("epsilon")), channelAxis);
}

Tensor evaluateL2Norm(const Call& call) {
  const Tensor x = call.tensor("x").to(fp32);
  const Tensor squares = reduce<float>(
      x, axesFrom(call, call.rank("x") - 3), 0.0, [](double v) { return v * v; }, std::plus());
  return zipElements<float>(x, spreadOf(call, squares), x.shape(), std::divides());
}

Type inferLocalResponseNorm(const Call& call) {
  call.requireAtLeast("size", 1);
  return call.type("x");
}

Tensor evaluateLocalResponseNorm(const Call& call) {
  const Tensor x = call.tensor("x").to(fp32);
  const int64_t size = call.integer("size");
  const int64_t channels = x.shape()[1];
  const SlidingAxis neighbours{.input = channels,
                               .output = channels,
                               .taps = size,
                               .padBefore = size / 2,
                               .padAfter = (size - 1) / 2};
  Shape deeper = x.shape();  // One more leading axis puts the channels where pooling starts.
  deeper.insert(deeper.begin(), 1);
  const Tensor squares = mapElements<float>(x, [](float v) { return v * v; }).reshaped(deeper);
  const Tensor sums = pool(squares, {neighbours}, 0, std::plus()).reshaped(x.shape());
  const auto scale = static_cast<float>(call.real("alpha") / static_cast<double>(size));
  const auto beta = static_cast<float>(call.real("beta"));
  const auto k = static_cast<float>(call.real("k"));
  return zipElements<float>(
      x, sums, x.shape(), [=](float v, float sum) { return v / std::pow(k + scale * sum, beta); });
}

Param perChannel(std::string_view name, TypeVariable type) { return constant(name, type).rank(1); }

Param coefficients(std::string_view name, TypeVariable type) {
  return constant(name, type).optional().as(Role::overNamedAxes);
}

}  // namespace

void declareNormalizations(OpTable& ops) {
  ops.declare(
         Op::layer_norm,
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
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, floats)
      .param(coefficients("gamma", U))
      .param(coefficients("beta", U))
      .param(scalar("epsilon", U).byDefault(1e-5));

  ops.declare(Op::batch_norm,
              "`gamma * (x - mean) / sqrt(variance + epsilon) + beta`. `x` is [batch, channels, "
              "spatial...], and the four vectors have an entry for each channel.")
      .where(T, floats)
      .param(input("x", T).rank(3, 5))
      .param(perChannel("mean", T))
      .param(perChannel("variance", T))
      .param(perChannel("gamma", T).optional())
      .param(perChannel("beta", T).optional())
      .param(scalar("epsilon", T).byDefault(1e-5))
      .infer(inferPerChannel)
      .evaluate(evaluateBatchNorm)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, floats)
      .param(perChannel("mean", U))
      .param(perChannel("variance", U))
      .param(perChannel("gamma", U).optional())
      .param(perChannel("beta", U).optional())
      .param(scalar("epsilon", U).byDefault(1e-5));

  ops.declare(Op::instance_norm,
              "`batch_norm` with the mean and variance that each channel of each image has over "
              "its spatial axes.")
      .where(T, floats)
      .param(input("x", T).rank(3, 5))
      .param(perChannel("gamma", T).optional())
      .param(perChannel("beta", T).optional())
      .param(scalar("epsilon", T).byDefault(1e-5))
      .infer(inferPerChannel)
      .evaluate(evaluateInstanceNorm)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, floats)
      .param(perChannel("gamma", U).optional())
      .param(perChannel("beta", U).optional())
      .param(scalar("epsilon", U).byDefault(1e-5));

  ops.declare(Op::l2_norm,
              "`x / sqrt(sum(x * x) + epsilon)`, with the sum over the last three axes.")
      .where(T, floats)
      .param(input("x", T).rankAtLeast(3))
      .param(scalar("epsilon", T).byDefault(1e-6))
      .infer(likeX)
      .evaluate(evaluateL2Norm)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, floats)
      .param(scalar("epsilon", U).byDefault(1e-6));

  ops.declare(Op::local_response_norm,
              "`x / pow(k + alpha / size * sum(x * x), beta)`, with the sum over `size` "
              "neighbouring channels. An even `size` takes one more before than after.")
      .where(T, floats)
      .param(input("x", T).rank(3, 5))
      .param(scalar("size", int32))
      .param(scalar("alpha", T).byDefault(1e-4))
      .param(scalar("beta", T).byDefault(0.75))
      .param(scalar("k", T).byDefault(1.0))
      .infer(inferLocalResponseNorm)
      .evaluate(evaluateLocalResponseNorm)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, floats)
      .param(scalar("alpha", U).byDefault(1e-4))
      .param(scalar("beta", U).byDefault(0.75))
      .param(scalar("k", U).byDefault(1.0));
}

}  // namespace milane::ir
