// A scale and a shift, taken into the `gamma` and `beta` of a normalisation.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "passes/fuse/affine.h"
#include "passes/fuse/layers.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// The type that `gamma`, `beta` and the other constants of `norm` share.
DType constantsType(const Operation& norm) {
  for (std::string_view param : {"gamma", "beta", "epsilon", "mean"}) {
    if (const Value* value = norm.operand(param)) return value->dtype();
  }
  return norm.result()->dtype();
}

/// The axes of `x` that an `instance_norm` or a `layer_norm` takes its statistics over.
Shape normalisedAxes(const Operation& norm) {
  if (norm.is(Op::layer_norm)) return namedAxes(StaticCall(norm));
  const Shape all = iota(norm.result()->rank());
  return {all.begin() + 2, all.end()};
}

/// The axis order in which a `layer_norm` is an `instance_norm`: that of its operand, or that from
/// which its operand was transposed for it alone.
std::optional<Shape> instanceOrder(const Operation& norm) {
  const Value* x = norm.operand("x");
  if (x->rank() != 3 && x->rank() != 4) return std::nullopt;
  const Shape axes = normalisedAxes(norm);
  const auto isSpatial = [&](const Shape& order) {
    return std::ranges::is_permutation(Ints(order).subspan(2), axes);
  };
  if (isSpatial(iota(x->rank()))) return iota(x->rank());
  const Operation* transpose = privateProducer(norm, x, Op::transpose);
  if (!transpose) return std::nullopt;
  const Shape order = undoing(*permOf(*transpose));
  return isSpatial(order) ? std::optional(order) : std::nullopt;
}

}  // namespace

/// `gamma` and `beta` span the channels, or in a `layer_norm` its own axes. That and an
/// `instance_norm` over the same axes differ in nothing else, so either may become the other.
Value* absorbIntoNorm(const Operation& layer, const Affine& affine, Rewriter& rewriter) {
  if (!layer.is(Op::layer_norm) && !layer.is(Op::instance_norm) && !layer.is(Op::batch_norm)) {
    return nullptr;
  }
  Value* x = layer.operand("x");
  const Shape& shape = affine.x->shape();
  const DType dtype = constantsType(layer);
  const Shape ownAxes = layer.is(Op::layer_norm) ? normalisedAxes(layer) : Shape{1};
  const auto oldGamma = Coefficients::over(layer.operand("gamma"), 1, shape, ownAxes);
  const auto oldBeta = Coefficients::over(layer.operand("beta"), 0, shape, ownAxes);
  if (!oldGamma || !oldBeta || !affine.suits(dtype)) return nullptr;

  const auto canSpan = [&](const Shape& axes) {
    const int64_t count = elementCount(permuted(shape, axes));
    return count > 0 && count <= Coefficients::mostElements && affine.variesOnlyAlong(axes) &&
           Affine{affine.x, *oldGamma, *oldBeta}.variesOnlyAlong(axes);
  };
  const auto order = layer.is(Op::layer_norm) ? instanceOrder(layer) : std::nullopt;
  Shape axes = ownAxes;
  if (!canSpan(axes) && order) axes = {(*order)[1]};
  if (!canSpan(axes) && layer.is(Op::instance_norm)) axes = normalisedAxes(layer);
  if (!canSpan(axes)) return nullptr;

  const Coefficients gamma = *oldGamma * affine.scale;
  const Coefficients beta = *oldBeta * affine.scale + affine.shift;
  if (!gamma.areWithin(largestHalf) || !beta.areWithin(largestHalf)) return nullptr;
  // In the other two, `gamma` multiplies numbers near 1, so a subnormal one loses no more than the
  // result would.
  if (layer.is(Op::batch_norm) && !affine.scale.is(1) && !gamma.areNormalHalves()) return nullptr;

  const auto unless = [&](double neutral, const Coefficients& values) {
    return values.is(neutral) ? nullptr : rewriter.constant(values.spread(shape, axes, dtype));
  };
  const NamedArgument newGamma{"gamma", unless(1, gamma)};
  const NamedArgument newBeta{"beta", unless(0, beta)};
  if (axes == ownAxes) return rebuild(rewriter, layer, {newGamma, newBeta});
  const NamedArgument epsilon{"epsilon", layer.operand("epsilon")};
  if (!order) {
    return rewriter.create(Op::layer_norm, {{"x", x}, {"axes", axes}, newGamma, newBeta, epsilon});
  }
  Value* image = rewriter.transpose(x, *order);
  Value* y = rewriter.create(Op::instance_norm, {{"x", image}, newGamma, newBeta, epsilon});
  return rewriter.transpose(y, undoing(*order));
}

}  // namespace milane::passes
