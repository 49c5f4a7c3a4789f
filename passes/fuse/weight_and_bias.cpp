// A scale and a shift, taken into the weight and bias of a convolution or a matrix product.
#include <cmath>
#include <vector>

#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/fuse/affine.h"
#include "passes/fuse/layers.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

/// The ANE starts its sum from the bias, and a sum that reaches 2^15 becomes infinite. So a mask of
/// large numbers stays an op of its own.
constexpr double largestBias = 0x1p14;

/// Where a layer has its output channels.
struct Channels {
  std::string_view weightParam;
  int64_t inWeight;
  int64_t inResult;
  /// Into how many runs the weight's first axis falls, each with output channels of its own.
  int64_t groups = 1;
};

std::optional<Channels> channelsOf(const Operation& layer) {
  if (layer.is(Op::conv)) return Channels{"weight", 0, 1};
  if (layer.is(Op::conv_transpose)) {
    return Channels{"weight", 1, 1, StaticCall(layer).integer("groups")};
  }
  if (layer.is(Op::linear)) return Channels{"weight", 0, layer.result()->rank() - 1};
  if (!layer.is(Op::matmul)) return std::nullopt;
  const StaticCall call(layer);
  const int64_t last = layer.result()->rank() - 1;
  if (call.rank("y") == 2 && isStored(*layer.operand("y"))) {
    return Channels{"y", call.flag("transpose_y") ? 0 : 1, last};
  }
  if (call.rank("x") != 2) return std::nullopt;
  return Channels{"x", call.flag("transpose_x") ? 1 : 0, call.rank("y") == 1 ? last : last - 1};
}

/// For each output channel, its entry of `scales`, in a shape that broadcasts to that of `weight`.
Tensor factorsFor(const Tensor& weight, const Channels& channels, const Tensor& scales) {
  Shape shape(weight.shape().size(), 1);
  shape[channels.inWeight] = weight.shape()[channels.inWeight];
  if (channels.groups == 1) return scales.reshaped(shape);
  const int64_t perGroup = weight.shape()[0] / channels.groups;
  const Tensor repeated =
      extract(scales, {{channels.groups, perGroup, shape[1]}, {shape[1], 0, 1}});
  shape[0] = weight.shape()[0];
  return repeated.reshaped(shape);
}

/// With each output channel times its entry of `scales`, no element of `weight` is beyond fp16, and
/// no channel shrinks to where its typical element is subnormal there.
bool staysInRange(const Tensor& weight, const Channels& channels, const Elements<double>& scales) {
  const Elements<float> old(evaluated(weight));
  const AxisSplit split(weight.shape(), channels.inWeight);
  std::vector<double> squares(scales.size());
  for (int64_t row = 0; row < split.outer * split.size; ++row) {
    const int64_t group = row / split.size / (split.outer / channels.groups);
    const int64_t channel = group * split.size + row % split.size;
    double sum = 0;
    for (int64_t i = row * split.inner; i < (row + 1) * split.inner; ++i) {
      const double element = old[i] * scales[channel];
      if (!(std::abs(element) <= largestHalf)) return false;
      sum += element * element;
    }
    squares[channel] += sum;
  }
  const int64_t perChannel = weight.size() / scales.size();
  for (int64_t channel = 0; channel < scales.size(); ++channel) {
    const double typical = std::sqrt(squares[channel] / static_cast<double>(perChannel));
    const bool isExact = typical == 0 || std::abs(scales[channel]) == 1;
    if (typical < smallestNormalHalf && !isExact) return false;
  }
  return true;
}

/// `matmul` has no bias, so it must become a `linear`, whose weight is [outputs, inputs]. The ANE
/// takes that up to rank 4.
bool canBeLinear(const Operation& matmul, const Channels& channels) {
  const StaticCall call(matmul);
  const Value& weight = *matmul.operand("y");
  return channels.weightParam == "y" && !call.flag("transpose_x") && call.rank("x") <= 4 &&
         (channels.inWeight == 0 || (canRearrange(weight) && weight.hasOneUse()));
}

}  // namespace

/// The weight is a constant, and `affine` varies along the output channels only. A scale goes only
/// into a plain weight that has no other use, so that none is expanded or stored twice.
Value* absorbIntoProduct(const Operation& layer, const Affine& affine, Rewriter& rewriter) {
  const std::optional<Channels> channels = channelsOf(layer);
  if (!channels) return nullptr;
  const Shape& shape = affine.x->shape();
  const Shape axis{channels->inResult};
  Value* weight = layer.operand(channels->weightParam);
  if (!isStored(*weight) || elementCount(weight->shape()) <= 0) return nullptr;
  if (shape[axis[0]] == unknownSize || !affine.variesOnlyAlong(axis)) return nullptr;
  if (!affine.suits(weight->dtype())) return nullptr;

  const std::optional<Coefficients> oldBias =
      Coefficients::over(layer.operand("bias"), 0, shape, axis);
  if (!oldBias) return nullptr;
  const Coefficients bias = *oldBias * affine.scale + affine.shift;
  const bool becomesLinear = layer.is(Op::matmul) && !bias.is(0);
  if (!bias.areWithin(largestBias) || (becomesLinear && !canBeLinear(layer, *channels))) {
    return nullptr;
  }
  const bool copies = !affine.scale.is(1) || (becomesLinear && !weight->constant());
  if (copies && !rewriter.context().mayCopyWeights) return nullptr;
  if (!affine.scale.is(1)) {
    if (!weight->constant() || !weight->hasOneUse()) return nullptr;
    const Tensor& old = *weight->constant();
    const Tensor scales = affine.scale.spread(shape, axis, DType::fp64);
    if (!staysInRange(old, *channels, Elements<double>(scales))) return nullptr;
    weight =
        rewriter.constant(scaled(defer(old), factorsFor(old, *channels, scales)), weight->name);
  }

  Value* newBias =
      bias.is(0) ? nullptr : rewriter.constant(bias.spread(shape, axis, weight->dtype()));
  if (!becomesLinear) {
    return rebuild(rewriter, layer, {{channels->weightParam, weight}, {"bias", newBias}});
  }
  if (channels->inWeight == 1) {
    // A plain weight stays plain, so that a further scale can follow at once.
    const Shape swap{1, 0};
    weight = weight->constant()
                 ? rewriter.constant(transposed(defer(*weight->constant()), swap), weight->name)
                 : rewriter.transpose(weight, swap);
  }
  return rewriter.create(Op::linear,
                         {{"x", layer.operand("x")}, {"weight", weight}, {"bias", newBias}});
}

}  // namespace milane::passes
