// The ANE rules: each on both sides of its boundary, and the choice of ops that derives from them.
#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "harness/checks.h"
#include "ir/schema/op_table.h"
#include "milane/check.h"
#include "milane/read.h"
#include "passes/ane/support.h"
#include "passes/rules/rule.h"
#include "support/diagnostics.h"
#include "tools/explain.h"

namespace milane::passes {
namespace {

using namespace tools;
using namespace rules;
using Text = std::string;

Text tensor(const Shape& shape, DType dtype = fp16) { return ir::Type(dtype, shape).text(); }

Text ints(const Shape& values, std::string_view dtype = "int32") {
  return fmt::format("tensor<{}, [{}]>([{}])", dtype, values.size(), fmt::join(values, ", "));
}

/// A constant whose file is never read.
Text blob(const Shape& shape, DType dtype = fp16) {
  return tensor(shape, dtype) +
         R"((BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))))";
}

/// The statements start on line 2, and define `y`.
Text program(std::string_view inputs, std::string_view statements) {
  return fmt::format("program(1.3) {{ func main<ios18>({}) {{\n{} }} -> (y); }}", inputs,
                     statements);
}

Text oneOp(const Text& x, const Text& y, std::string_view call, std::string_view moreInputs = "") {
  return program(fmt::format("{} x{}", x, moreInputs), fmt::format("{} y = {};", y, call));
}

Text keepsType(std::string_view call, const Shape& shape = {2, 4}, DType dtype = fp16) {
  return oneOp(tensor(shape, dtype), tensor(shape, dtype), call);
}

Text relu(const Shape& shape, DType dtype = fp16) { return keepsType("relu(x = x)", shape, dtype); }

Text passesOn(const Text& type) { return program(type + " y", ""); }

Text convOf(std::string_view weight, std::size_t spatial, int groups = 1) {
  return fmt::format(
      R"(conv(x = x, weight = {0}, groups = int32({1}), strides = {2}, dilations = {2}, pad = {3},
              pad_type = string("same")))",
      weight, groups, ints(Shape(spatial, 1)), ints(Shape(2 * spatial, 0)));
}

Text conv(const Shape& kernel) {
  Shape x{1, 1};
  Shape weight{1, 1};
  x.resize(2 + kernel.size(), 40);
  weight.insert(weight.end(), kernel.begin(), kernel.end());
  return keepsType(convOf(blob(weight), kernel.size()), x);
}

Text runTimeConv(std::int64_t batch, int groups) {
  const Text x = tensor({batch, 2, 4});
  return oneOp(x, x, convOf("w", 1, groups), ", " + tensor({2, 2 / groups, 1}) + " w");
}

Text maxPool(const Shape& window, std::int64_t width = 40) {
  return keepsType(fmt::format(R"(max_pool(x = x, kernel_sizes = {}, strides = {}, pad = {},
                                  pad_type = string("same"), ceil_mode = bool(false)))",
                               ints(window), ints({1, 1}), ints({0, 0, 0, 0})),
                   {1, 1, 40, width});
}

Text matmul(const Shape& x, const Text& y, const Shape& result, bool transposeX = false) {
  return oneOp(tensor(x), tensor(result),
               fmt::format("matmul(x = x, y = {}, transpose_x = bool({}), transpose_y = bool({}))",
                           y, transposeX, !transposeX));
}

Text linear(const Shape& x) {
  return keepsType(fmt::format("linear(x = x, weight = {}, bias = {})", blob({2, 2}), blob({2})),
                   x);
}

Text pad(const Shape& x, const Shape& amounts, const Shape& y, std::string_view mode = "constant") {
  return oneOp(tensor(x), tensor(y),
               fmt::format(R"(pad(x = x, pad = {}, mode = string("{}"), constant_val = fp16(0)))",
                           ints(amounts), mode));
}

Text gather(const Text& indices, std::string_view moreInputs = "") {
  return oneOp(tensor({4}), tensor({2}),
               fmt::format("gather(x = x, indices = {}, axis = int32(0), batch_dims = int32(0), "
                           "validate_indices = bool(false))",
                           indices),
               moreInputs);
}

Text slice(const Text& begin, std::string_view moreInputs = "") {
  return oneOp(tensor({4}), tensor({2}),
               fmt::format("slice_by_size(x = x, begin = {}, size = {})", begin, ints({2})),
               moreInputs);
}

Text argmax(std::int64_t size) {
  return oneOp(tensor({size, 3}), tensor({3}, int32), "reduce_argmax(x = x, axis = int32(0))");
}

Text chain(int length) {
  Text statements;
  for (int i = 1; i < length; ++i) {
    statements += fmt::format("fp16 v{} = relu(x = v{});\n", i, i - 1);
  }
  return program("fp16 v0", statements + fmt::format("fp16 y = relu(x = v{});", length - 1));
}

Text withInputs(int count) {
  Text inputs = "fp16 x0";
  for (int i = 1; i < count; ++i) inputs += fmt::format(", fp16 x{}", i);
  return program(inputs, "fp16 y = relu(x = x0);");
}

Text withConstant(std::int64_t elements) {
  return program("fp16 y",
                 fmt::format("{} w = const()[val = {}];", tensor({elements}), blob({elements})));
}

Text readsState(std::int64_t width) {
  return oneOp("state<" + tensor({2, width}) + ">", tensor({2, width}), "read_state(input = x)");
}

Text attention(std::string_view mask) {
  return keepsType(
      fmt::format("scaled_dot_product_attention(query = x, key = x, value = x{})", mask),
      {1, 2, 2});
}

Text logic(std::string_view op) {
  return keepsType(fmt::format("{}(x = x, y = x)", op), {2}, boolean);
}

struct Case {
  std::string_view code;
  /// For h13 to h18: `E` for an error, `w` for a warning and `.` for nothing.
  std::string_view expected;
  Text text;
};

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

std::vector<Case> allCases() {
  std::vector<Case> cases;
  for (const auto part : {textAndOpCases, argumentCases, doubtCases, typeCases, sizeCases}) {
    std::ranges::move(part(), std::back_inserter(cases));
  }
  return cases;
}

Program read(const Text& text) { return parse(text, "rule.mil", {.checks = Checks::types}); }

std::vector<Finding> findingsOf(const Text& text,
                                std::vector<Chip> chips = {allChips.begin(), allChips.end()}) {
  return checkForAne(read(text), std::move(chips));
}

const ir::Operation& lastOp(const Program& program) {
  return *program.module().function().body.rbegin();
}

TEST(Rules, FireAtTheirBoundariesAndNotBelow) {
  for (const auto& [code, expected, text] : allCases()) {
    SCOPED_TRACE(fmt::format("{}: {}", code, text.substr(0, 600)));
    std::vector<Finding> findings;
    EXPECT_NO_THROW(findings = findingsOf(text));
    Text actual = "......";
    for (const Finding& finding : findings) {
      if (finding.diagnostic.code != code) continue;
      EXPECT_GT(finding.diagnostic.position.column, 0);
      for (const AffectedChip& affected : finding.chips) {
        actual[static_cast<int>(affected.chip)] = affected.severity == Severity::error ? 'E' : 'w';
      }
    }
    EXPECT_EQ(actual, expected);
  }
}

TEST(Rules, EachHaveACaseOnBothSides) {
  const std::vector<Case> cases = allCases();
  for (const Rule& rule : allRules()) {
    EXPECT_EQ(rule.condition.index() == 0, rule.topic == Topic::numbers) << rule.code;
    if (rule.topic == Topic::numbers || rule.topic == Topic::choice) continue;
    Text seen;
    for (const Case& entry : cases) seen += entry.code == rule.code ? entry.expected : "";
    EXPECT_NE(seen.find_first_of("Ew"), Text::npos) << rule.code << " never fires";
    EXPECT_NE(seen.find('.'), Text::npos) << rule.code << " always fires";
  }
  for (const Case& entry : cases) EXPECT_TRUE(ruleWithCode(entry.code)) << entry.code;
}

/// A new op that is neither would go to a CPU step unnoticed.
TEST(Rules, EachOpIsTrustedOrHasAReasonNotToBe) {
  using enum ir::Op;
  // `compile` folds or rewrites these, makes them itself, or says `ane-left-to-cpu`.
  std::set excused{const_,
                   identity,
                   fill,
                   fill_like,
                   softplus_parametric,
                   dequantize,
                   quantize,
                   tensor_buffer_to_tensor,
                   tensor_to_tensor_buffer};
  for (const Rule& rule : allRules()) excused.insert(rule.ops.begin(), rule.ops.end());
  for (const ir::Op op : ir::OpTable::ops()) {
    const ir::OpDef& def = *ir::OpTable::get().versions(op).back();
    EXPECT_TRUE(def.isTrustedOnAne || def.isCompressed || excused.contains(op)) << def.name;
  }
}

TEST(Rules, AreWellFormed) {
  std::set<std::string_view> codes;
  for (const CodeInfo& info : allCodes()) codes.insert(info.code);
  for (const Rule& rule : allRules()) {
    SCOPED_TRACE(rule.code);
    EXPECT_TRUE(codes.insert(rule.code).second && rule.code.starts_with("ane-"));
    EXPECT_TRUE(rule.meaning.ends_with('.') && rule.evidence.ends_with('.'));
    EXPECT_FALSE(rule.cure != Cure::no && rule.rewrite == leavesToCpu);
    if (rule.confidence != Confidence::disputed) continue;
    for (const Chip chip : allChips) EXPECT_NE(rule.severities.on(chip), Severity::error);
  }
  for (const std::string_view code : codes) EXPECT_NE(explain(code).meaning, "") << code;
  EXPECT_TRUE(test::failsWith([] { explain("ane-nam"); }, "bad-option", "'ane-nan'"));
}

TEST(Rules, GiveOneFindingForSeveralChips) {
  const std::vector<Finding> findings =
      findingsOf(conv({1, 16}), {Chip::m4, Chip::m2, Chip::m1, Chip::m4});
  ASSERT_EQ(findings.size(), 1);
  const Diagnostic& diagnostic = findings[0].diagnostic;
  EXPECT_EQ(diagnostic.severity, Severity::error);
  EXPECT_EQ(diagnostic.position.line, 2);
  EXPECT_EQ(diagnostic.message,
            "conv: the kernel is 16 wide (h13/M1: at most 13; h14/M2: at most 13, in doubt; "
            "h16/M4: at most 15)");
  EXPECT_EQ(findings[0].cure, Cure::yes);
  EXPECT_TRUE(diagnostic.fix.starts_with("`compile` cures this")) << diagnostic.fix;
}

TEST(Rules, SayWhenThisCaseHasNoCure) {
  const auto cure = [](const Text& text) {
    const std::vector<Finding> findings = findingsOf(text);
    return std::ranges::find(findings, "ane-gather-indices",
                             [](const Finding& f) { return f.diagnostic.code; })
        ->diagnostic.fix;
  };
  EXPECT_TRUE(cure(gather(ints({0, 1}))).starts_with("`compile` may cure"));
  EXPECT_EQ(cure(gather("i", ", tensor<int32, [2]> i")),
            "`compile` cannot cure this: it leaves the op to the CPU");
}

/// Otherwise `compile` would write a step that `check` refuses.
TEST(Support, RefusesWhateverIsAnErrorOfTheOp) {
  for (const auto& [code, expected, text] : allCases()) {
    if (code == missingDefaultCode || code == "ane-shorthand") continue;
    const Program program = read(text);
    const ir::Block& body = program.module().function().body;
    if (body.begin() == body.end()) continue;
    for (const Chip chip : allChips) {
      const bool fits = fitsAne(lastOp(program), chip);
      EXPECT_FALSE(fits && expected[static_cast<int>(chip)] == 'E') << text;
      EXPECT_NE(fits, whyNotOnAne(lastOp(program), chip).has_value()) << text;
    }
  }
}

TEST(Support, OverlooksWhatLaterPassesMend) {
  const struct {
    Text text;
    Chip chip;
    bool suits, fitsButForSize;
    std::string_view reason;
  } cases[] = {
      {keepsType("log(x = x)"), Chip::m1, true, true, ""},
      {conv({1, 1, 1}), Chip::m1, true, true, ""},
      {relu({2}, fp32), Chip::m1, true, false, "ane-fp32"},
      {relu({20000}), Chip::m1, true, true, "ane-axis-size"},
      {relu({20000}), Chip::m4, true, true, ""},
      {relu(Shape(6, 2), fp32), Chip::m4, true, false, "ane-rank"},
      {conv({1, 14}), Chip::m2, true, true, "ane-kernel-width"},
      {relu({unknownSize}), Chip::m4, false, false, "ane-unknown-size"},
      {keepsType("sin(x = x)", {2}, fp32), Chip::m1, false, false, "ane-sine"},
      {keepsType("sin(x = x)"), Chip::m3, true, true, ""},
      {keepsType("softplus(x = x)"), Chip::m4, false, false, "ane-exponential-overflow"},
      {keepsType("neg(x = x)"), Chip::m4, false, false, "ane-unknown-op"},
      {attention(""), Chip::m4, false, false, "ane-left-to-cpu"},
      {oneOp("tensor<uint8, [2]>", tensor({2}), R"(cast(x = x, dtype = string("fp16")))"), Chip::m4,
       false, false, "ane-left-to-cpu"},
  };
  for (const auto& [text, chip, suits, fitsButForSize, reason] : cases) {
    SCOPED_TRACE(text);
    const Program program = read(text);
    EXPECT_EQ(suitsAneInHalf(lastOp(program), chip), suits);
    EXPECT_EQ(fitsAneButForSize(lastOp(program), chip), fitsButForSize);
    const std::optional<Diagnostic> why = whyNotOnAne(lastOp(program), chip);
    EXPECT_EQ(why ? why->code : "", reason);
    EXPECT_EQ(why ? why->position.line : 2, 2);
  }
}

TEST(Support, TakesAWeightAsConstantOnlyIfItJoinsTheStep) {
  const auto fitsWith = [](std::string_view op) {
    const Program built =
        read(program(tensor({2, 2, 4}) + " x",
                     fmt::format("{} w = {}(x = {}); {} y = {};", tensor({2, 2, 1}), op,
                                 blob({2, 2, 1}), tensor({2, 2, 4}), convOf("w", 1))));
    return fitsAne(lastOp(built), Chip::m1);
  };
  EXPECT_TRUE(fitsWith("relu"));
  EXPECT_FALSE(fitsWith("tan"));
}

}  // namespace
}  // namespace milane::passes
