#include "ir/ops/sliding_window.h"

#include <algorithm>

namespace milane::ir {
namespace {

int64_t spatialRank(const Call& call) { return call.rank("x") - 2; }

Shape entriesForEachAxis(const Call& call, std::string_view param, int64_t each, int64_t least) {
  const int64_t rank = spatialRank(call);
  if (!compatible(call.shape(param)[0], each * rank)) {
    call.requireShape(
        param, Shape{each * rank},
        fmt::format("for the {} of 'x'", countOf(rank, "spatial axis", "spatial axes")));
  }
  call.requireAtLeast(param, least);
  return call.integers(param);
}

/// Pads just enough for `ceil(input / stride)` windows.
void padToSame(SlidingAxis& axis, bool favoursStart) {
  const int64_t windows = (axis.input + axis.stride - 1) / axis.stride;
  const int64_t total =
      std::max<int64_t>((windows - 1) * axis.stride + axis.span() - axis.input, 0);
  axis.padBefore = (total + (favoursStart ? 1 : 0)) / 2;
  axis.padAfter = total - axis.padBefore;
}

int64_t countWindows(const SlidingAxis& axis, bool keepsPartialWindow) {
  const int64_t padding = axis.padBefore + axis.padAfter;
  const int64_t overhang = keepsPartialWindow ? axis.stride - 1 : 0;
  const int64_t slack = axis.input + padding + overhang - axis.span();
  if (slack < 0) return 0;
  const int64_t last = slack / axis.stride;
  const bool isDropped = keepsPartialWindow && padding > 0 && axis.position(last, 0) >= axis.input;
  return isDropped ? last : last + 1;
}

/// The axes as the parameters give them, with unknown input and output.
Sliding windowSteps(const Call& call, Ints taps) {
  const Shape strides = spatialIntegers(call, "strides");
  const Shape dilations =
      call.has("dilations") ? spatialIntegers(call, "dilations") : Shape(taps.size(), 1);
  const Shape pad = call.text("pad_type") == "custom" ? entriesForEachAxis(call, "pad", 2, 0)
                                                      : Shape(2 * taps.size());
  Sliding axes(taps.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i] = {unknownSize,  unknownSize, taps[i],       strides[i],
               dilations[i], pad[2 * i],  pad[2 * i + 1]};
  }
  return axes;
}

/// The input sizes that suit the axis's output. Without "same", they reach as far beyond the least
/// as PyTorch's `output_padding` can.
IndexRange possibleInputs(const SlidingAxis& axis, bool isSame) {
  const int64_t lastStart = (axis.output - 1) * axis.stride;
  if (isSame) return {lastStart + 1, lastStart + 1 + axis.stride};
  const int64_t least = lastStart + axis.span() - axis.padBefore - axis.padAfter;
  return {least, least + std::max(axis.stride, axis.dilation)};
}

}  // namespace

Param spatialSteps(std::string_view name) {
  return integers(name).byDefault(
      "ones", [](const Call& call) { return intsTensor(Shape(spatialRank(call), 1)); });
}

Param spatialPad() {
  return integers("pad").byDefault(
      "zeros", [](const Call& call) { return Tensor::zeros(int32, {2 * spatialRank(call)}); });
}

Param padType(Opset opset) {
  if (opset < Opset::ios16) return choice("pad_type", {"valid", "same", "custom"});
  return choice("pad_type", {"valid", "same", "same_lower", "custom"});
}

Shape spatialIntegers(const Call& call, std::string_view param) {
  return entriesForEachAxis(call, param, 1, 1);
}

Sliding slideWindow(const Call& call, Ints input, Ints taps, bool keepsPartialWindow) {
  const std::string_view type = call.text("pad_type");
  Sliding axes = windowSteps(call, taps);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    SlidingAxis& axis = axes[i];
    axis.input = input[i];
    if (axis.input == unknownSize || axis.taps == unknownSize) continue;
    if (type.starts_with("same")) padToSame(axis, type == "same_lower");
    axis.output = countWindows(axis, keepsPartialWindow);
    if (axis.output > 0) continue;
    call.fail(
        "x", Code::shapeMismatch,
        "the window spans {} along axis {}, but 'x' of shape {} has only {} there, with padding",
        axis.span(), i + 2, shapeText(call.shape("x")),
        axis.padBefore + axis.input + axis.padAfter);
  }
  return axes;
}

Sliding spreadWindow(const Call& call, Ints output, Ints taps) {
  const bool isSame = call.text("pad_type") == "same";
  const Shape wanted = call.has("output_shape") ? call.integers("output_shape") : Shape();
  Sliding axes = windowSteps(call, taps);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    SlidingAxis& axis = axes[i];
    axis.output = output[i];
    if (!wanted.empty()) axis.input = wanted[i + 2];
    if (axis.output == unknownSize || axis.taps == unknownSize) continue;
    const IndexRange sizes = possibleInputs(axis, isSame);
    if (wanted.empty()) axis.input = isSame ? sizes.last - 1 : sizes.first;
    if (axis.input < sizes.first || axis.input >= sizes.last) {
      call.fail("output_shape", Code::shapeMismatch,
                "for 'x' of shape {}, 'output_shape' must hold {} to {} for axis {}, but holds {}",
                shapeText(call.shape("x")), sizes.first, sizes.last - 1, i + 2, axis.input);
    }
    if (axis.input < 1 || axis.input > limits::axisSize) {
      call.fail("x", Code::shapeMismatch,
                "the result's size along axis {} must be 1 to {}, but 'x' of shape {} gives {}",
                i + 2, limits::axisSize, shapeText(call.shape("x")), axis.input);
    }
    if (isSame) padToSame(axis, false);
  }
  return axes;
}

}  // namespace milane::ir
