// Convolutions over one, two or three spatial axes.
#include "ir/tensor/kernels/convolution.h"

#include <algorithm>
#include <functional>

#include "ir/eval/known_values.h"
#include "ir/operation.h"
#include "ir/ops/products.h"
#include "ir/ops/sliding_window.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/map.h"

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

/// Checks that `groups` divides axis `axis` of `param`, which counts `noun`s.
void checkGroups(const Call& call, std::string_view param, int64_t axis, std::string_view noun) {
  call.requireAtLeast("groups", 1);
  const int64_t groups = call.integer("groups");
  const int64_t count = call.shape(param)[axis];
  if (count == unknownSize || count % groups == 0) return;
  call.fail("groups", Code::argumentValue, "'groups' must divide the {} of '{}', but is {}",
            countOf(count, noun), param, groups);
}

void checkChannels(const Call& call) {
  checkGroups(call, "x", 1, "channel");
  checkGroups(call, "weight", 0, "output channel");
  const int64_t groups = call.integer("groups");
  const Shape& x = call.shape("x");
  const Shape& weight = call.shape("weight");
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

void checkDilatedWeight(const Call& call) {
  const Shape dilations = spatialIntegers(call, "dilations");
  if (std::ranges::max(dilations) == 1 || isFixedBeforeRun(*call.op().operand("weight"))) return;
  call.fail(
      "weight", Code::notConstant,
      "with 'dilations' of {}, 'weight' must be a constant, but depends on what the run brings",
      intsText(dilations));
}

Type inferConv(const Call& call) {
  checkWeight(call);
  checkChannels(call);
  const Sliding window = windowOf(call);
  checkDilatedWeight(call);
  return {call.dtype("x"), slidShape(call.shape("x")[0], call.shape("weight")[0], window)};
}

std::optional<Tensor> biasOf(const Call& call) {
  return call.has("bias") ? std::optional(call.tensor("bias")) : std::nullopt;
}

Tensor convolveWith(const Call& call, const Tensor& weight) {
  return convolve(call.tensor("x"), weight, biasOf(call), windowOf(call), call.integer("groups"));
}

Type inferConvQuantized(const Call& call) {
  Type result = inferConv(call);
  if (const int64_t bits = call.integer("nbits"); bits < 1 || bits > 8) {
    call.fail("nbits", Code::argumentValue, "'nbits' must be 1 to 8, but is {}", bits);
  }
  if (call.text("quantization_type") != "linear") return result;
  for (std::string_view param : {"quant_scale", "quant_bias"}) {
    if (elementCount(call.shape(param)) == 1) continue;
    call.requireShape(param, Shape{result.shape[1]},
                      "for the output channels of 'weight', or have one element");
  }
  return result;
}

Tensor evaluateConvQuantized(const Call& call) {
  if (call.text("quantization_type") != "linear") {
    call.fail("quantization_type", Code::cannotRun,
              "only \"linear\" can be run: no parameter holds the table that \"lut\" needs");
  }
  const Shape& shape = call.shape("weight");
  const auto perFilter = [&](std::string_view param) {
    Shape aligned(shape.size(), 1);
    aligned[0] = call.tensor(param).size();
    return call.tensor(param).reshaped(aligned);
  };
  const Tensor scaled =
      zipElements<float>(call.tensor("weight"), perFilter("quant_scale"), shape, std::multiplies());
  return convolveWith(call,
                      zipElements<float>(scaled, perFilter("quant_bias"), shape, std::plus()));
}

Sliding transposedWindowOf(const Call& call) {
  return spreadWindow(call, spatialSizes(call.shape("x")), spatialSizes(call.shape("weight")));
}

Type inferConvTranspose(const Call& call) {
  checkWeight(call);
  checkGroups(call, "x", 1, "channel");
  const Shape& x = call.shape("x");
  const Shape& weight = call.shape("weight");
  if (!compatible(x[1], weight[0])) {
    call.fail("weight", Code::shapeMismatch,
              "'x' of shape {} has {}, but 'weight' of shape {} takes {}; it is [inputs, outputs / "
              "groups, kernel...]",
              shapeText(x), countOf(x[1], "channel"), shapeText(weight), weight[0]);
  }
  Shape leading{x[0], multiplySizes(weight[1], call.integer("groups"))};
  if (call.has("bias")) {
    call.requireShape("bias", Shape{leading[1]}, "for the output channels of 'weight'");
  }
  if (call.has("output_shape")) {
    call.requireShape("output_shape", Shape{rankOf(x)}, "for the axes of 'x'");
    call.requireAtLeast("output_shape", 0);
    const Shape wanted = call.integers("output_shape");
    if (!compatible(leading, Ints(wanted).first(2))) {
      call.fail("output_shape", Code::shapeMismatch,
                "'output_shape' must start with the batch and the output channels, {}, but is {}",
                shapeText(leading), intsText(wanted));
    }
    leading = {wanted[0], wanted[1]};
  }
  return {call.dtype("x"), inputShape(leading[0], leading[1], transposedWindowOf(call))};
}

Tensor evaluateConvTranspose(const Call& call) {
  return convolveTransposed(call.tensor("x"), call.tensor("weight"), biasOf(call),
                            transposedWindowOf(call), call.integer("groups"));
}

int64_t workOfTransposed(const Call& call) {
  return multiplySizes(elementCount(call.shape("x")),
                       elementCount(Ints(call.shape("weight")).subspan(1)));
}

}  // namespace

void declareConvolutions(OpTable& ops) {
  ops.declare(Op::conv,
              "Slides `weight`, which is [outputs, inputs / groups, kernel...], over `x`, which is "
              "[batch, inputs, spatial...], and adds `bias`. `pad` counts only if `pad_type` is "
              "\"custom\". With `dilations` above 1, `weight` must be a constant.")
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
      .evaluate([](const Call& call) { return convolveWith(call, call.tensor("weight")); })
      .sums(Sums::convolution, "weight")
      .work(workOfWeights)
      .fails(Fails::never)
      .trustedOnAne()
      .revise(Opset::ios16)
      .param(padType(Opset::ios16).byDefault("valid"))
      .revise(Opset::ios17)
      .where(U, floats)
      .param(input("weight", U).rank(3, 5))
      .param(input("bias", U).rank(1).optional());

  ops.declare(Op::conv_quantized,
              "`conv` with the weights `weight * quant_scale + quant_bias`. Each of those two has "
              "one element, or one for each output channel. `bias` is added as it stands.")
      .where(T, floats)
      .where(U, DTypeSet{DType::uint8})
      .param(input("x", T).rank(3, 5))
      .param(input("weight", U).rank(3, 5))
      .param(constant("bias", U).rank(1).optional())
      .param(choice("quantization_type", {"linear", "lut"}))
      .param(scalar("nbits", int32).byDefault(8))
      .param(constant("quant_scale", T))
      .param(constant("quant_bias", T))
      .param(spatialSteps("strides"))
      .param(padType(Opset::ios15).byDefault("valid"))
      .param(spatialPad())
      .param(spatialSteps("dilations"))
      .param(scalar("groups", int32).byDefault(1))
      .infer(inferConvQuantized)
      .evaluate(evaluateConvQuantized)
      .sums(Sums::convolution, "weight")
      .work(workOfWeights)
      .revise(Opset::ios16)
      .param(padType(Opset::ios16).byDefault("valid"));

  ops.declare(Op::conv_transpose,
              "The gradient of `conv` with respect to its `x`, plus `bias`. `weight` is [inputs, "
              "outputs / groups, kernel...], and padding trims the result. Where `conv` takes "
              "several shapes to that of `x`, `output_shape` picks one.")
      .where(T, floats)
      .param(input("x", T).rank(3, 5))
      .param(constant("weight", T).rank(3, 5))
      .param(constant("bias", T).rank(1).optional())
      .param(spatialPad())
      .param(integers("output_shape").optional())
      .param(padType(Opset::ios15).byDefault("valid"))
      .param(spatialSteps("strides"))
      .param(spatialSteps("dilations"))
      .param(scalar("groups", int32).byDefault(1))
      .infer(inferConvTranspose)
      .evaluate(evaluateConvTranspose)
      .sums(Sums::convolution, "weight")
      .work(workOfTransposed)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(U, floats)
      .param(input("weight", U).rank(3, 5))
      .param(input("bias", U).rank(1).optional());
}

}  // namespace milane::ir
