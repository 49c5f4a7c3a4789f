#include "passes/rule_cases.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace milane::passes::rule_programs {
namespace {

std::vector<Case> textAndOpCases() {
  const Text plain = relu({2, 4});
  const Text topk = program(tensor({4}) + " x", fmt::format("{} y, {} i = topk(x = x);",
                                                            tensor({1}), tensor({1}, int32)));
  const Text rnn = program(
      tensor({1, 1, 1}) + " x",
      fmt::format("{0} y, {1} h = rnn(x = x, initial_h = {2}, weight_ih = {2}, weight_hh = {2});",
                  tensor({1, 1, 1}), tensor({1, 1}), blob({1, 1})));
  const Text upsample = keepsType("upsample_nearest_neighbor(x = x)", {1, 2, 2});
  return {
      {"ane-shorthand", "EEEEEE", "func main<ios18>(fp16 x) { fp16 y = relu(x = x); }"},
      {"ane-shorthand", "......", plain},
      {"ane-unknown-op", "EEEEEE", keepsType("rms_norm(x = x)")},
      {"ane-unknown-op", "wwwwww", keepsType("ne_bypass(x = x)")},
      {"ane-unknown-op", "......", plain},
      {"ane-missing-default", "EEEEEE", keepsType("log(x = x)")},
      {"ane-missing-default", "EEEEEE", oneOp("fp16", "fp16", "log(x = fp16(1))")},
      {"ane-missing-default", "wwwwww",
       keepsType(fmt::format("slice_by_index(x = x, begin = {}, end = {})", ints({0}), ints({2})),
                 {2})},
      {"ane-missing-default", "......", keepsType("log(x = x, epsilon = fp32(0.5))")},
      {"ane-missing-function", "EEEEEE", keepsType("tan(x = x)")},
      {"ane-missing-function", "......", keepsType("atan(x = x)")},
      {"ane-missing-function", "......", oneOp("fp16", "fp16", "tan(x = fp16(1))")},
      {"ane-sine", "EE....", keepsType("cos(x = x)")},
      {"ane-recurrent", "EEEEEE", rnn},
      {"ane-recurrent", "......", plain},
      {"ane-control-flow", "EEEEEE",
       program("bool p, fp16 x",
               "fp16 y = cond(pred = p) () { } -> (x) () { fp16 b = relu(x = x); } -> (b);")},
      {"ane-control-flow", "......",
       oneOp("fp16", "fp16", "select(cond = p, a = x, b = x)", ", bool p")},
      {"ane-cumsum", "EEEEEE", keepsType("cumsum(x = x)")},
      {"ane-cumsum", "......", plain},
      {"ane-logic", "EEEEEE", logic("logical_xor")},
      {"ane-logic", "......", logic("logical_and")},
      {"ane-logical-and", "wEwwww", logic("logical_and")},
      {"ane-logical-and", "......", logic("logical_or")},
      {"ane-rearrangement", "EEEEEE", keepsType("band_part(x = x)")},
      {"ane-rearrangement", "......", keepsType("reverse(x = x)")},
      {"ane-unsupported-op", "EEEEEE", oneOp(tensor({2}), "fp16", "reduce_prod(x = x)")},
      {"ane-unsupported-op", "EEEEEE",
       oneOp(
           "fp16", tensor({2}),
           fmt::format("random_normal(shape = {}, mean = fp16(0), stddev = fp16(1))", ints({2})))},
      {"ane-unsupported-op", "......",
       oneOp("fp16", tensor({2}), "range_1d(start = fp16(0), end = fp16(2), step = fp16(1))")},
      {"ane-shape-op", "EEEEEE", oneOp(tensor({2}), tensor({1}, int32), "shape(x = x)")},
      {"ane-shape-op", "......", plain},
      {"ane-needs-h14", "E.....", topk},
      {"ane-topk", ".wwwww", topk},
      {"ane-lone-topk", "...E..", topk},
      {"ane-lone-topk", "......", plain},
      {"ane-int32", "......", topk},
      {"ane-resize", "w.....", upsample},
      {"ane-state", "wwwwww", readsState(32)},
      {"ane-state", "......", plain},
      {"ane-doubtful-op", "wwwwww",
       oneOp("fp16", tensor({2}),
             fmt::format("random_uniform(shape = {}, low = fp16(0), high = fp16(1))", ints({2})))},
      {"ane-doubtful-op", "......", plain},
      {"ane-exponential-overflow", "wwwwww", keepsType("softplus(x = x)")},
      {"ane-exponential-overflow", "......", keepsType("softmax(x = x)")},
      {"ane-attention-mask", "wwwwww", attention(", attn_mask = x")},
      {"ane-attention-mask", "......", attention("")},
  };
}

std::vector<Case> argumentCases() {
  return {
      {"ane-gather-indices", "EEEEEE", gather(ints({0, 1}))},
      {"ane-gather-indices", "EEEEEE", gather("i", ", tensor<int16, [2]> i")},
      {"ane-gather-indices", "wwwwww", gather("i", ", tensor<uint16, [2]> i")},
      {"ane-gather-indices", "wwwwww",
       oneOp(tensor({4}), tensor({2}), "gather_along_axis(x = x, indices = i)",
             ", tensor<uint16, [2]> i")},
      {"ane-gather-indices", "......", gather(ints({0, 1}, "uint16"))},
      {"ane-run-time-argument", "wwwwww", slice("i", ", tensor<int32, [1]> i")},
      {"ane-run-time-argument", "EEEEEE",
       oneOp(tensor({4, 4}), tensor({2, 2}),
             "slice_by_size(x = x, begin = i, size = " + ints({2, 2}) + ")",
             ", tensor<int32, [2]> i")},
      {"ane-run-time-argument", "wwwwww",
       oneOp(tensor({4}), tensor({2}),
             "slice_by_size(x = x, begin = i, size = " + ints({2}, "int16") + ")",
             ", tensor<int16, [1]> i")},
      {"ane-run-time-argument", "......", slice(ints({1}))},
      {"ane-channel-pad", "Eww...", pad({1, 2, 2, 2}, {0, 1, 0, 0, 0, 0}, {1, 3, 2, 2})},
      {"ane-channel-pad", "Eww...",
       pad({1, 2, 2, 2, 2}, {1, 0, 0, 0, 0, 0, 0, 0}, {1, 3, 2, 2, 2})},
      {"ane-channel-pad", "......", pad({1, 2, 2, 2, 2}, {1, 0, 0, 0, 0, 0}, {1, 2, 3, 2, 2})},
      {"ane-channel-pad", "......", pad({1, 2, 2, 2}, {0, 0, 1, 0, 0, 0}, {1, 2, 3, 2})},
      {"ane-reflect-pad", "E.....", pad({2, 2}, {1, 0}, {2, 3}, "reflect")},
      {"ane-reflect-pad", "......", pad({2, 2}, {1, 0}, {2, 3}, "replicate")},
      {"ane-run-time-weight", "Ewwwww", runTimeConv(2, 1)},
      {"ane-run-time-weight", "Ewwwww", runTimeConv(1, 2)},
      {"ane-run-time-weight", "......", runTimeConv(1, 1)},
      {"ane-run-time-weight", "......", keepsType(convOf(blob({2, 1, 1}), 1, 2), {2, 2, 4})},
      {"ane-conv-3d", "wwwwww", conv({1, 1, 1})},
      {"ane-conv-3d", "......", conv({1, 1})},
      {"ane-matmul-shape", "ww....", matmul({128, 8192}, blob({2048, 8192}), {128, 2048})},
      {"ane-matmul-shape", "......", matmul({128, 8192}, blob({2047, 8192}), {128, 2047})},
      {"ane-matmul-shape", "......", matmul({256, 8192}, blob({2048, 8192}), {256, 2048})},
  };
}

std::vector<Case> doubtCases() {
  const auto flattened = [](std::int64_t width) {
    return program(tensor({2, width, 1, 1}) + " x",
                   fmt::format("{} a = add(x = x, y = {}); {} y = reshape(x = a, shape = {});",
                               tensor({2, width, 1, 1}), blob({1, width, 1, 1}), tensor({2, width}),
                               ints({2, width})));
  };
  const auto layer = [](std::string_view weight) {
    return program(tensor({1, 4}) + " x",
                   fmt::format("{} w = {}; {} y = linear(x = x, weight = w);", tensor({4, 4}),
                               weight, tensor({1, 4})));
  };
  const auto scaled = [&](const Shape& scales) {
    return layer(fmt::format("constexpr_blockwise_shift_scale(data = {}, scale = {})", blob({4, 4}),
                             blob(scales)));
  };
  const auto palettised = [&](const Shape& tables) {
    return layer(fmt::format("constexpr_lut_to_dense(indices = {}, lut = {})",
                             blob({4, 4}, DType::uint8), blob(tables)));
  };
  const auto product = [](int scale) {
    return program(
        "tensor<int8, [2]> x",
        fmt::format(R"({0} d = dequantize(input = x, scale = fp16(1)); {0} m = mul(x = d, y = d);
        tensor<int8, [2]> y = quantize(input = m, scale = fp16({1}), output_dtype = string("int8"));)",
                    tensor({2}), scale));
  };
  const auto pool = [](std::int64_t width) {
    return oneOp(
        tensor({1, 1, width}), tensor({1, 1, 2}),
        fmt::format(
            R"(avg_pool(x = x, kernel_sizes = {0}, strides = {0}, pad_type = string("valid"), ceil_mode = bool(true)))",
            ints({2})));
  };
  const auto sumTimes = [](int factor) {
    return program(
        tensor({2}) + " x",
        fmt::format("fp16 s = reduce_sum(x = x); fp16 y = mul(x = s, y = fp16({}));", factor));
  };
  return {
      {"ane-reduction-times-zero", "wwwwEw", sumTimes(0)},
      {"ane-reduction-times-zero", "......", sumTimes(2)},
      {"ane-uneven-affine", "EE....", flattened(1024)},
      {"ane-uneven-affine", "......", flattened(768)},
      {"ane-block-weights", "wwwwww", scaled({4, 2})},
      {"ane-block-weights", "......", scaled({4, 1})},
      {"ane-block-palettes", "wwwwww", palettised({4, 2, 256, 1})},
      {"ane-block-palettes", "......", palettised({4, 1, 256, 1})},
      {"ane-quantised-multiply", "wwwwww", product(2)},
      {"ane-quantised-multiply", "......", product(1)},
      {"ane-pool-overhang", "wwwwww", pool(3)},
      {"ane-pool-overhang", "......", pool(4)},
      {"ane-mod-sign", "wwwwww", keepsType("mod(x = x, y = x)")},
      {"ane-mod-sign", "......", relu({2})},
  };
}

std::vector<Case> typeCases() {
  const Text toInt8 = R"(cast(x = x, dtype = string("int8")))";
  const Text toHalf = R"(cast(x = x, dtype = string("fp16")))";
  return {
      {"ane-int32", "EEEEEE", argmax(4)},
      {"ane-int32", "EEEEEE", passesOn(tensor({2}, int32))},
      {"ane-int32", "......", slice(ints({1}))},
      {"ane-bf16", "EEEEEE", passesOn("tensor<bf16, [2]>")},
      {"ane-bf16", "......", passesOn(tensor({2}))},
      {"ane-element-type", "wwwwww", passesOn("tensor<uint16, [2]>")},
      {"ane-element-type", "......", passesOn("tensor<uint8, [2]>")},
      {"ane-unknown-size", "EEEEEE", relu({unknownSize})},
      {"ane-unknown-size", "......", relu({0})},
      {"ane-empty-tensor", "EEEEEE", relu({2, 0})},
      {"ane-empty-tensor", "......", relu({2, 1})},
      {"ane-pixel-buffer", "EEEEEE", passesOn("pixel_buffer<FMT_32BGRA, shape=[8, 6]>")},
      {"ane-pixel-buffer", "......", passesOn(tensor({1, 1, 2, 2}))},
      {"ane-int8-output", "wwwwww", oneOp(tensor({2}), "tensor<int8, [2]>", toInt8)},
      {"ane-int8-output", "EEEEEE", keepsType("identity(x = x)", {2}, DType::int8)},
      {"ane-int32", "wwwwww", slice("i", ", tensor<int32, [1]> i")},
      {"ane-int8-output", "......", oneOp("tensor<int8, [2]>", tensor({2}), toHalf)},
      {"ane-state-width", "wwwwww", readsState(63)},
      {"ane-state-width", "......", readsState(64)},
      {"ane-fp32", "wwwwww", relu({2}, fp32)},
      {"ane-fp32", "......", keepsType("rsqrt(x = x, epsilon = fp32(0.5))")},
  };
}

std::vector<Case> sizeCases() {
  const auto inner = [](std::int64_t size) { return matmul({1, size}, "x", {1, 1}); };
  return {
      {"ane-rank", "EEEEEE", relu(Shape(6, 2))},
      {"ane-rank", "......", relu(Shape(5, 2))},
      {"ane-linear-rank", "EEEEEE", linear(Shape(5, 2))},
      {"ane-linear-rank", "......", linear(Shape(4, 2))},
      {"ane-axis-size", "......", relu({65536, 65536, 1, 1})},
      {"ane-axis-size", "......", relu({16384, 16384})},
      {"ane-axis-size", "EEw...", relu({1, 1, 1, 16385})},
      {"ane-axis-size", "EEw...", relu({1, 1, 16385, 1, 1})},
      {"ane-axis-size", "EEw...", relu({1, 1, 65536, 1})},
      {"ane-axis-size", "EEEEEE", relu({1, 1, 65537, 1})},
      {"ane-axis-size", "EEEEEE", relu({1, 65537, 1, 1})},
      {"ane-inner-size", "......", inner(16384)},
      {"ane-inner-size", "EEw...", inner(16385)},
      {"ane-inner-size", "EEw...", inner(32768)},
      {"ane-inner-size", "EEEEEE", inner(32769)},
      {"ane-inner-size", "EEEEEE", matmul({32769, 1}, "x", {1, 1}, true)},
      {"ane-inner-size", "......", matmul({1, 32769}, blob({1, 32769}), {1, 1})},
      {"ane-kernel-width", "......", conv({20, 13})},
      {"ane-kernel-width", "Eww...", conv({1, 14})},
      {"ane-kernel-width", "Eww...", conv({15})},
      {"ane-kernel-width", "EwwEEE", conv({1, 16})},
      {"ane-kernel-width", "EEEEEE", conv({1, 17})},
      {"ane-kernel-height", "......", conv({29, 1})},
      {"ane-kernel-height", "......", conv({32})},
      {"ane-kernel-height", "Eww...", conv({30, 1})},
      {"ane-kernel-height", "Eww...", conv({31, 1})},
      {"ane-kernel-height", "EEEEEE", conv({32, 1})},
      {"ane-pool-width", "......", maxPool({9, 8})},
      {"ane-pool-width", "wwwEEE", maxPool({1, 9})},
      {"ane-pool-width", "......", maxPool({1, 9}, 9)},
      {"ane-pool-width", "wwwwww", maxPool({1, 32})},
      {"ane-argmax-size", "EEEEEE", argmax(2049)},
      {"ane-argmax-size", "......", argmax(2048)},
      {"ane-chain-depth", "...www", chain(381)},
      {"ane-chain-depth", "......", chain(380)},
      {"ane-program-size", "wwwwww", withConstant((1 << 30) + 1)},
      {"ane-program-size", "......", withConstant(1 << 30)},
      {"ane-port-count", "wwwwww", withInputs(256)},
      {"ane-port-count", "......", withInputs(255)},
      {"ane-lone-copy", "wwwwww", slice(ints({1}))},
      {"ane-lone-copy", "......",
       program("fp16 x", "fp16 a = identity(x = x); fp16 y = relu(x = a);")},
  };
}

}  // namespace

std::vector<Case> allCases() {
  std::vector<Case> cases;
  for (const auto part : {textAndOpCases, argumentCases, doubtCases, typeCases, sizeCases}) {
    std::ranges::move(part(), std::back_inserter(cases));
  }
  return cases;
}

}  // namespace milane::passes::rule_programs
