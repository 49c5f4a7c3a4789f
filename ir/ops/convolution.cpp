// Convolutions over one, two or three spatial axes.
#include "ir/kernels/convolution.h"

#include <algorithm>

#include "ir/op_table.h"
#include "ir/ops/sliding_window.h"

namespace milane::ir {
namespace {

void checkWeight(const Call& call) {
  const Shape& x = call.shape("x");
  const Shape& weight = call.shape("weight");
  if (weight.size() != x.size()) {
    call.fail("weight", Code::shapeMismatch,
              "'weight' must have rank {}, like 'x' of shape {}, but has shape {}", x.size(),
              shapeText(x), shapeText(weight));
  }
  if (std::ranges::count(spatialSizes(weight), 0) > 0) {
    call.fail("weight", Code::shapeMismatch,
              "the kernel's sizes must be at least 1, but 'weight' has shape {}",
              shapeText(weight));
  }
}

void checkChannels(const Call& call) {
  call.requireAtLeast("groups", 1);
  const int64_t groups = call.integer("groups");
  const Shape& x = call.shape("x");
  const Shape& weight = call.shape("weight");
  const auto requireDivisible = [&](int64_t count, std::string_view noun, std::string_view param) {
    if (count == unknownSize || count % groups == 0) return;
    call.fail("groups", Code::argumentValue, "'groups' must divide the {} of '{}', but is {}",
              countOf(count, noun), param, groups);
  };
  requireDivisible(x[1], "channel", "x");
  requireDivisible(weight[0], "output channel", "weight");
  if (!compatible(x[1], multiplySizes(weight[1], groups))) {
    call.fail("weight", Code::shapeMismatch,
              "'x' of shape {} has {}, but 'weight' of shape {} in {} takes {}; it is [outputs, "
              "inputs / groups, kernel...]",
              shapeText(x), countOf(x[1], "channel"), shapeText(weight), countOf(groups, "group"),
              weight[1] * groups);
  }
  if (call.has("bias")) {
    call.requireShape("bias", Shape{weight[0]}, "for the output channels of 'weight'");
  }
}

Sliding windowOf(const Call& call) {
  return slideWindow(call, spatialSizes(call.shape("x")), spatialSizes(call.shape("weight")));
}

Type inferConv(const Call& call) {
  checkWeight(call);
  checkChannels(call);
  return {call.dtype("x"), slidShape(call.shape("x")[0], call.shape("weight")[0], windowOf(call))};
}

Tensor evaluateConv(const Call& call) {
  const auto bias = call.has("bias") ? std::optional(call.tensor("bias")) : std::nullopt;
  return convolve(call.tensor("x"), call.tensor("weight"), bias, windowOf(call),
                  call.integer("groups"));
}

}  // namespace

void declareConvolutions(OpTable& ops) {
  ops.declare("conv",
              "Slides `weight`, which is [outputs, inputs / groups, kernel...], over `x`, which is "
              "[batch, inputs, spatial...], and adds `bias`. `pad` counts only if `pad_type` is "
              "\"custom\".")
      .where(T, floats)
      .param(input("x", T).rank(3, 5))
      .param(input("weight", T).rank(3, 5))
      .param(constant("bias", T).rank(1).optional())
      .param(spatialSteps("strides"))
      .param(padType(Opset::ios15).byDefault("valid"))
      .param(spatialPad())
      .param(spatialSteps("dilations"))
      .param(scalar("groups", int32).byDefault(1))
      .infer(inferConv)
      .evaluate(evaluateConv)
      .revise(Opset::ios16)
      .param(padType(Opset::ios16).byDefault("valid"))
      .revise(Opset::ios17)
      .where(U, floats)
      .param(input("weight", U).rank(3, 5))
      .param(input("bias", U).rank(1).optional());
}

}  // namespace milane::ir
