// Normalisations.
#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

/// From the attribute `axis` to the last.
Shape trailingAxes(const Node& node, const Term& x) {
  const Shape all = iota(x.rank());
  return {all.begin() + x.axis(node.integer("axis", -1)), all.end()};
}

Term meanOf(const Term& x, const Shape& axes) { return x.reduce(Op::reduce_mean, axes); }

Term varianceOf(const Term& x, const Shape& axes) {
  const Term centred = x - meanOf(x, axes);
  return meanOf(centred * centred, axes);
}

/// `scale` and `bias` may be null.
Term scaledAndShifted(const Term& x, const Term& scale, const Term& bias) {
  const Term scaled = scale ? x * scale : x;
  return bias ? scaled + bias : scaled;
}

Term layerNorm(const Term& x, const Shape& axes, const Term& scale, const Term& bias,
               double epsilon) {
  const auto isInside = [&](const Term& part) {
    return !part || (part->constant() && part.shape() == permuted(x.shape(), axes));
  };
  Arguments arguments{{"axes", axes}, {"epsilon", epsilon}};
  if (!isInside(scale) || !isInside(bias))
    return scaledAndShifted(x.apply(Op::layer_norm, arguments), scale, bias);
  arguments.insert(arguments.end(), {{"gamma", scale}, {"beta", bias}});
  return x.apply(Op::layer_norm, arguments);
}

Results layerNormalization(const Node& node) {
  node.ignore({"stash_type"});
  const Term x = node[0];
  const Shape axes = trailingAxes(node, x);
  const double epsilon = node.real("epsilon", 1e-5);
  const Term result = layerNorm(x, axes, node[1], node.optional(2), epsilon);
  if (!node.wants(1) && !node.wants(2)) return result;
  const Term wide = x.cast(fp32);
  return {result, meanOf(wide, axes),
          varianceOf(wide, axes).apply(Op::rsqrt, {{"epsilon", epsilon}})};
}

/// The squares are taken in fp32.
Term rmsNorm(const Term& x, const Shape& axes, const Term& scale, double epsilon) {
  const Term wide = x.cast(fp32);
  const Term root = (meanOf(wide * wide, axes) + epsilon).apply(Op::sqrt);
  return (wide / root).cast(scale.dtype()) * scale;
}

Results rmsNormalization(const Node& node) {
  node.ignore({"stash_type"});
  return rmsNorm(node[0], trailingAxes(node, node[0]), node[1], node.real("epsilon", 1e-5));
}

/// Adds the second input, and any bias, before the norm. The sum is the fourth output.
template <bool isRms>
Results skipNormalization(const Node& node) {
  const Term sum = scaledAndShifted(node[0] + node[1], {}, node.optional(isRms ? 3 : 4));
  const Shape last{sum.axis(-1)};
  const double epsilon = node.real("epsilon", 1e-12);
  const Term result = isRms ? rmsNorm(sum, last, node[2], epsilon)
                            : layerNorm(sum, last, node[2], node.optional(3), epsilon);
  return {result, {}, {}, sum};
}

Results batchNormalization(const Node& node) {
  const Term x = node[0];
  const double epsilon = node.real("epsilon", 1e-5), momentum = node.real("momentum", 0.9);
  const bool trains = node.flag("training_mode");
  if (!node.flag("spatial", true)) node.refuse("statistics for each pixel");
  const Terms parameters = node.inputs(1);
  if (!trains && x.rank() >= 3 && x.rank() <= 5 &&
      llvm::all_of(parameters, [](const Term& each) { return each->constant() != nullptr; })) {
    return x.apply(Op::batch_norm, {{"gamma", node[1]},
                                    {"beta", node[2]},
                                    {"mean", node[3]},
                                    {"variance", node[4]},
                                    {"epsilon", epsilon}});
  }
  const auto byChannel = [&](int64_t input) {
    return node[input].along(x.axis(1), x.rank()).cast(x.dtype());
  };
  Shape others = iota(x.rank());
  std::erase(others, 1);
  const Term mean = trains ? meanOf(x, others) : byChannel(3);
  const Term variance = trains ? varianceOf(x, others) : byChannel(4);
  const Term result =
      (x - mean) / (variance + epsilon).apply(Op::sqrt) * byChannel(1) + byChannel(2);
  if (!trains) return result;
  const auto running = [&](int64_t input, const Term& now) {
    return node[input] * momentum + now.flat().cast(node[input].dtype()) * (1 - momentum);
  };
  return {result, running(3, mean), running(4, variance)};
}

Results instanceNormalization(const Node& node) {
  const Term x = node[0], scale = node[1], bias = node[2];
  const NamedArgument epsilon("epsilon", node.real("epsilon", 1e-5));
  if (scale->constant() && bias->constant())
    return x.apply(Op::instance_norm, {{"gamma", scale}, {"beta", bias}, epsilon});
  return x.apply(Op::instance_norm, {epsilon}) * scale.along(1, x.rank()) + bias.along(1, x.rank());
}

Results groupNormalization(const Node& node) {
  node.ignore({"stash_type"});
  const Term x = node[0];
  const Term grouped =
      x.reshape(concat({x.size(0), node.emitter().integers({node.count("num_groups"), -1})}));
  const Term normal = layerNorm(grouped, {2}, {}, {}, node.real("epsilon", 1e-5));
  // Before opset 21, the parameters were those of a group.
  if (node.opset() < 21)
    return (normal * node[1].along(1, 3) + node[2].along(1, 3)).reshape(x.sizes());
  return normal.reshape(x.sizes()) * node[1].along(1, x.rank()) + node[2].along(1, x.rank());
}

Results lpNormalization(const Node& node) {
  const Term x = node[0];
  const int64_t p = node.integer("p", 2);
  node.require(p == 1 || p == 2, "'p' must be 1 or 2, but is {}", p);
  const Term norm =
      x.reduce(p == 1 ? Op::reduce_l1_norm : Op::reduce_l2_norm, {node.integer("axis", -1)});
  return x / select(equal(norm, 0), 1, norm);
}

Results meanVarianceNormalization(const Node& node) {
  const Term x = node[0];
  const Shape axes = node.integers("axes", {0, 2, 3});
  return (x - meanOf(x, axes)) / (varianceOf(x, axes).apply(Op::sqrt) + node.real("epsilon", 1e-9));
}

Results localResponseNormalization(const Node& node) {
  const int64_t size = node.count("size");
  // Of an even number of channels, ONNX takes one more after, and MIL one more before.
  const auto turned = [&](const Term& x) {
    return size % 2 == 0 ? x.apply(Op::reverse, {{"axes", Shape{1}}}) : x;
  };
  return turned(turned(node[0]).apply(Op::local_response_norm, {{"size", size},
                                                                {"alpha", node.real("alpha", 1e-4)},
                                                                {"beta", node.real("beta", 0.75)},
                                                                {"k", node.real("bias", 1)}}));
}

}  // namespace

Operators normOperators() {
  static constexpr Operator all[] = {
      {"BatchNormalization", batchNormalization},
      {"GroupNormalization", groupNormalization},
      {"InstanceNormalization", instanceNormalization},
      {"LRN", localResponseNormalization},
      {"LayerNormalization", layerNormalization},
      {"LpNormalization", lpNormalization},
      {"MeanVarianceNormalization", meanVarianceNormalization},
      {"RMSNormalization", rmsNormalization},
      {"SimplifiedLayerNormalization", rmsNormalization},
      {"SkipLayerNormalization", skipNormalization<false>, "No mean or variance as outputs",
       microsoft},
      {"SkipSimplifiedLayerNormalization", skipNormalization<true>,
       "No mean or variance as outputs", microsoft},
  };
  return all;
}

}  // namespace milane::grammar::onnx
