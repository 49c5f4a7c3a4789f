// Probes of what published reports disagree on.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "tools/doctor/examinations.h"
#include "tools/doctor/probe_text.h"
#include "tools/doctor/probes.h"

namespace milane::probing {
namespace {

using std::int64_t;

struct Trial {
  std::string mil;
  Tensors inputs;
  Tensor y;
  double tolerance = 0;
};

Tensor filled(const Shape& shape, double value) {
  return tabulate(shape, [=](int64_t) { return value; });
}

Tensor rectified(const Shape& shape, DType dtype = fp16) {
  return tabulate(shape, [](int64_t i) { return std::max(smallInteger(i), 0.0); }, dtype);
}

/// `x` holds small integers.
Trial oneOp(const Shape& x, std::string_view call, const Tensor& y, double tolerance = 0) {
  return {oneOpText(x, y.shape(), call), {{"x", smallIntegers(x)}}, y, tolerance};
}

Trial constantConv(const Tensor& x, const Tensor& weight) {
  const Tensor y = convolution(x, weight);
  return {oneOpText(x.shape(), y.shape(), convText(x.shape().size()), constantText("w", weight)),
          {{"x", x}},
          y};
}

/// `header` is the text up to the function's inputs.
Trial reluAfter(std::string_view header) {
  const Shape shape{1, 8, 1, 32};
  return {
      fmt::format("{0}({1} x) {{\n{1} y = relu(x = x);\n}} -> (y);\n}}", header, typeText(shape)),
      {{"x", smallIntegers(shape)}},
      rectified(shape)};
}

Trial fp32Ports() {
  const Shape shape{1, 8, 1, 32};
  return {programText(typeText(shape, fp32) + " x",
                      fmt::format("{0} half = cast(x = x, dtype = string(\"fp16\"));\n"
                                  "{0} r = relu(x = half);\n"
                                  "{1} y = cast(x = r, dtype = string(\"fp32\"));",
                                  typeText(shape), typeText(shape, fp32))),
          {{"x", smallIntegers(shape, fp32)}},
          rectified(shape, fp32)};
}

Trial boolPort() {
  const Shape shape{1, 8, 1, 32};
  return {programText(typeText(shape) + " x",
                      typeText(shape, boolean) + " y = greater(x = x, y = fp16(0x0p+0));"),
          {{"x", smallIntegers(shape)}},
          tabulate(shape, [](int64_t i) { return smallInteger(i) > 0 ? 1 : 0; }, boolean)};
}

/// The constant differs at every place, so a layout that is wrong both ways still shows.
Trial deepPort() {
  const Shape shape{2, 3, 4, 2, 5};
  const Tensor places = tabulate(shape, [](int64_t i) { return static_cast<double>(i); });
  return {oneOpText(shape, shape, "add(x = x, y = places)", constantText("places", places)),
          {{"x", smallIntegers(shape)}},
          tabulate(shape, [](int64_t i) { return smallInteger(i) + static_cast<double>(i); })};
}

Trial int8Output() {
  const Shape shape{1, 8, 1, 32};
  return {programText(typeText(shape) + " x", typeText(shape, DType::int8) +
                                                  " y = quantize(input = x, scale = fp16(0x1p-2), "
                                                  "output_dtype = string(\"int8\"));"),
          {{"x", smallIntegers(shape)}},
          tabulate(shape, [](int64_t i) { return 4 * smallInteger(i); }, DType::int8)};
}

Trial runTimeWeights() {
  const Tensor x = smallIntegers({1, 8, 1, 32});
  const Tensor weight = smallIntegers({4, 8, 1, 1});
  const Tensor y = convolution(x, weight);
  return {programText(fmt::format("{} w, {} x", typeText(weight.shape()), typeText(x.shape())),
                      fmt::format("{} y = {};", typeText(y.shape()), convText(4))),
          {{"w", weight}, {"x", x}},
          y};
}

Trial int4Weights() {
  const Tensor x = smallIntegers({1, 16, 1, 32});
  const Shape shape{8, 16, 1, 1};
  const Tensor y = convolution(x, tabulate(shape, [](int64_t i) { return smallInteger(i) / 2; }));
  const std::string weights =
      constantText("codes", smallIntegers(shape, DType::int4)) +
      constantText("scale", filled({8, 1, 1, 1}, 0.5)) + typeText(shape) +
      " w = constexpr_blockwise_shift_scale(data = codes, scale = scale);\n";
  return {oneOpText(x.shape(), y.shape(), convText(4), weights), {{"x", x}}, y};
}

/// Every score is 0, and the mask lets each query see one key. So the answer is the values in
/// reverse order, or their mean if the mask is ignored.
Trial maskedAttention() {
  constexpr int64_t size = 32;
  const Shape shape{1, 1, size, size};
  const auto mirror = [](int64_t i) { return size - 1 - i / size; };
  return {programText(fmt::format("{0} k, {0} mask, {0} q, {0} v", typeText(shape)),
                      typeText(shape) + " y = scaled_dot_product_attention(query = q, key = k, "
                                        "value = v, attn_mask = mask);"),
          {{"q", filled(shape, 0)},
           {"k", filled(shape, 1)},
           {"v", smallIntegers(shape)},
           {"mask", tabulate(shape, [&](int64_t i) { return i % size == mirror(i) ? 0 : -1000; })}},
          tabulate(shape, [&](int64_t i) { return smallInteger(mirror(i) * size + i % size); }),
          0.1};
}

/// The input rises along each row, so each window's last element is its greatest.
Trial widePool() {
  const Shape x{1, 4, 1, 40};
  const Shape y{1, 4, 1, 32};
  return {oneOpText(x, y,
                    "max_pool(x = x, kernel_sizes = tensor<int32, [2]>([1, 9]), strides = "
                    "tensor<int32, [2]>([1, 1]), pad_type = string(\"valid\"), pad = "
                    "tensor<int32, [4]>([0, 0, 0, 0]), ceil_mode = bool(false))"),
          {{"x", tabulate(x, [](int64_t i) { return i; })}},
          tabulate(y, [](int64_t i) { return i / 32 * 40 + i % 32 + 8; })};
}

Trial wideKernel(int64_t width) {
  return constantConv(smallIntegers({1, 2, 1, 31 + width}), smallIntegers({2, 2, 1, width}));
}

}  // namespace

std::vector<Probe> ruleProbes() {
  std::vector<Probe> probes;
  const auto add = [&](std::string name, std::string question, Trial trial, Readings readings) {
    probes.push_back({std::move(name),
                      std::move(question),
                      std::move(trial.mil),
                      std::move(trial.inputs),
                      {{"y", trial.y}},
                      trial.tolerance,
                      std::move(readings.ifAccepted),
                      std::move(readings.ifRefused),
                      std::move(readings.ifWrong)});
  };
  const Shape plain{1, 8, 1, 32};
  const Shape doubled{1, 16, 1, 32};
  const Tensor twice = tabulate(doubled, [](int64_t i) { return smallInteger(i % 256); });
  const Readings loneOp{.ifAccepted = "This op may be a whole program.",
                        .ifRefused = "This op needs arithmetic beside it, or the CPU."};

  add("ios18-text", "Does this chip take program(1.3) and ios18?",
      oneOp(plain, "relu(x = x)", rectified(plain)),
      {.ifAccepted = "On a chip before the M4, this refutes the claim that they need one.",
       .ifRefused = "This machine may need program(1.0) and ios16."});
  add("ios16-text", "Does it take program(1.0) and ios16?",
      reluAfter("program(1.0)\n[buildInfo = dict<tensor<string, []>, tensor<string, []>>("
                "{{\"milane-probe\", \"1\"}})]\n"
                "{\nfunc main<ios16>"),
      {.ifAccepted = "Older text works. If ios18-text is refused, this machine needs it.",
       .ifRefused = "Older models need a newer spelling."});
  add("small-port", "Does a port of one element work?",
      oneOp({1, 1, 1, 1}, "add(x = x, y = x)", filled({1, 1, 1, 1}, 2 * smallInteger(0))),
      {.ifAccepted = "A port needs neither a width of 32 nor a surface of 49 KB.",
       .ifRefused = "Ports have a least size after all."});
  add("bool-port", "Does a bool output take one byte for each element?", boolPort(),
      {.ifAccepted = "Bool outputs work.",
       .ifRefused = "Bool outputs must stay on the CPU.",
       .ifWrong = "A bool port has another form in memory than milane assumes."});
  add("rank-5-port", "Is a port of rank 5, with a depth above 1, laid out as milane assumes?",
      deepPort(),
      {.ifAccepted = "Ports of rank 5 work.",
       .ifRefused = "Ports must have a rank of 4 or less.",
       .ifWrong = "milane misplaces the depth of a port: reshape such ports to rank 4."});
  add("concat", "Does concat work, with all of its arguments written out?",
      oneOp(plain, "concat(values = (x, x), axis = int32(1), interleave = bool(false))", twice),
      {.ifAccepted = "The reports that concat is refused do not hold here.",
       .ifRefused = "The reports that concat is refused hold here."});
  const auto gelu = [](int64_t i) {
    return smallInteger(i) * (1 + std::erf(smallInteger(i) / std::sqrt(2.0))) / 2;
  };
  add("gelu", "Does gelu work, with its mode written out?",
      oneOp(plain, "gelu(x = x, mode = string(\"EXACT\"))", tabulate(plain, gelu), 0.02),
      {.ifAccepted = "The report that gelu is refused does not hold here.",
       .ifRefused = "The report that gelu is refused holds here.",
       .ifWrong = "Its table is further from the function than is recorded."});
  add("attention-mask", "Does scaled_dot_product_attention apply attn_mask?", maskedAttention(),
      {.ifAccepted = "The mask is applied, so attention need not be expanded for it.",
       .ifRefused = "Attention with a mask must be expanded.",
       .ifWrong = "The mask is ignored, so attention with one must be expanded."});
  add("small-products", "Do 64 products of 2^-18 add up to 2^-12?",
      constantConv(filled({1, 64, 1, 32}, 0x1p-9), filled({4, 64, 1, 1}, 0x1p-9)),
      {.ifAccepted = "The accumulator is not fixed point with 16 fraction bits.",
       .ifWrong = "The accumulator drops products below 2^-16, as fixed point would."});
  add("subnormal-operand", "Does a subnormal survive a product?",
      constantConv(filled({1, 4, 1, 32}, 0x1p-20), filled({4, 4, 1, 1}, 0x1p+10)),
      {.ifAccepted = "Convolutions keep subnormal inputs.",
       .ifWrong = "Convolutions lose subnormal inputs."});
  add("ties", "Does the sum 2048 + 1 round to the even 2048?",
      constantConv(tabulate({1, 2, 1, 32}, [](int64_t i) { return i < 32 ? 2048 : 1; }),
                   filled({8, 2, 1, 1}, 1)),
      {.ifAccepted = "Ties round to even, as on the CPU.",
       .ifWrong = "Ties round away from zero, so results may differ from the CPU's by one step."});
  add("run-time-weights", "Does conv use weights that are an input?", runTimeWeights(),
      {.ifAccepted = "They work at a batch of 1.",
       .ifRefused = "Weights that change need matmul.",
       .ifWrong = "They are ignored or misread, so weights that change need matmul."});
  add("int4-weights", "Does conv take weights that are stored as int4?", int4Weights(),
      {.ifAccepted = "int4 weights can stay compressed.",
       .ifRefused = "int4 weights must be widened.",
       .ifWrong = "int4 weights are misread, and must be widened."});
  add("no-build-info", "May a program leave out buildInfo?",
      reluAfter("program(1.3)\n{\nfunc main<ios18>"),
      {.ifAccepted = "buildInfo is optional.", .ifRefused = "buildInfo must be present."});
  add("fp32-ports", "Do fp32 ports work, with a cast beside each?", fp32Ports(),
      {.ifAccepted = "Ports may be fp32 here.", .ifRefused = "Ports must be fp16 here."});
  add("int8-output", "May an output be int8?", int8Output(),
      {.ifAccepted = "Quantised results can leave the chip as they are.",
       .ifRefused = "Quantised results must be dequantised first.",
       .ifWrong = "An int8 port has another form in memory than milane assumes."});
  add("lone-slice", "May a program be only a slice?",
      oneOp(doubled,
            "slice_by_size(x = x, begin = tensor<int32, [4]>([0, 8, 0, 0]), "
            "size = tensor<int32, [4]>([1, 8, 1, 32]))",
            tabulate(plain, [](int64_t i) { return smallInteger(256 + i); })),
      loneOp);
  add("lone-reshape", "May a program be only a reshape?",
      oneOp(plain, "reshape(x = x, shape = tensor<int32, [4]>([1, 4, 1, 64]))",
            smallIntegers({1, 4, 1, 64})),
      loneOp);
  add("lone-identity", "May a program be only identity?",
      oneOp(plain, "identity(x = x)", smallIntegers(plain)), loneOp);
  add("conv-3d", "Does conv work in three dimensions?",
      constantConv(smallIntegers({1, 2, 3, 2, 33}), smallIntegers({2, 2, 2, 2, 2})),
      {.ifAccepted = "A 3-D conv needs no rewrite.",
       .ifRefused = "A 3-D conv must become a sum of 2-D ones."});
  add("pool-width-9", "Does max_pool take a window 9 wide?", widePool(),
      {.ifAccepted = "The limit of 8, recorded on the M4, does not hold here.",
       .ifRefused = "The limit of 8 holds here."});
  add("kernel-width-14", "Does conv take a kernel 14 wide?", wideKernel(14),
      {.ifAccepted = "The limit is above the M1's 13.", .ifRefused = "The limit is the M1's 13."});
  add("kernel-width-16", "Does conv take a kernel 16 wide?", wideKernel(16),
      {.ifAccepted = "The limit is above the M4's 15.", .ifRefused = "The limit is 15 or less."});
  // One report has tile spoiling every later program of the process.
  add("lone-tile", "May a program be only tile?",
      oneOp(plain, "tile(x = x, reps = tensor<int32, [4]>([1, 2, 1, 1]))", twice), loneOp);
  return probes;
}

}  // namespace milane::probing
