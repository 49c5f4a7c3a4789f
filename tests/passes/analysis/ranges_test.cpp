#include "milane/ranges.h"

#include <cmath>

#include <fmt/ranges.h>

#include "harness/checks.h"
#include "ir/eval/known_values.h"
#include "ir/module.h"
#include "milane/read.h"
#include "passes/analysis/ranges/accumulator.h"

namespace milane {
namespace {

using Floats = std::vector<float>;
using Lines = std::vector<std::string>;

/// `body` starts on line 2, and gives `y`. `T` stands for `precision`.
Program programOf(std::string_view inputs, std::string_view body, std::string_view precision) {
  std::string text =
      fmt::format("program(1.3) {{ func main<ios18>({}) {{\n{}\n}} -> (y); }}", inputs, body);
  for (std::size_t at = 0; (at = text.find("<T,", at)) != std::string::npos;) {
    text.replace(at + 1, 1, precision);
  }
  return parse(text);
}

/// `x` is one row.
Ranges measure(std::string_view body, const Floats& x, Chip chip = Chip::m1,
               std::string_view precision = "fp32") {
  return measureRanges(programOf(fmt::format("tensor<T, [1, {}]> x", x.size()), body, precision),
                       {{"x", Tensor({1, std::ssize(x)}, x)}}, {.target = chip});
}

Lines found(const Ranges& ranges) {
  Lines lines;
  for (const Diagnostic& d : ranges.warnings) {
    lines.push_back(fmt::format("{} [{}]", d.position.line, d.code));
  }
  return lines;
}

/// The one finding is at `where`, has a fix, and says `words`.
testing::AssertionResult finds(const Ranges& ranges, const std::string& where,
                               std::string_view words = {}) {
  std::string text;
  for (const Diagnostic& finding : ranges.warnings) text += render(finding);
  return testing::AssertionResult(found(ranges) == Lines{where} &&
                                  !ranges.warnings[0].fix.empty() &&
                                  text.find(words) != std::string::npos)
         << text;
}

std::string dotWith(const Floats& weights, std::string_view more = {}) {
  return fmt::format(
      "tensor<T, [1, 1]> y = linear(x = x, weight = tensor<T, [1, {}]>([[{:#}]]){});",
      weights.size(), fmt::join(weights, ", "), more);
}

TEST(Ranges, ANormOverflowsAtItsSquareAndNowhereAfter) {
  constexpr std::string_view norm = R"(tensor<T, [1, 2]> sq = mul(x = x, y = x);
      tensor<T, [1, 1]> ms = reduce_mean(x = sq, axes = tensor<int32, [1]>([1]), keep_dims = bool(true));
      tensor<T, [1, 1]> inv = rsqrt(x = ms);
      tensor<T, [1, 2]> y = mul(x = x, y = inv);)";
  for (const std::string_view precision : {"fp16", "fp32"}) {
    const Ranges ranges = measure(norm, {400, -300}, Chip::m1, precision);
    EXPECT_TRUE(finds(ranges, "2 [fp16-overflow]",
                      "'sq' reaches 160000, above fp16's 65504; first overflow in the program"));
    EXPECT_TRUE(ranges.warnings.at(0).fix.starts_with("divide 'x' by 2 "));
    EXPECT_EQ(ranges.values.at(0).name, "sq");
    EXPECT_EQ(ranges.values.at(0).largest, 160000);
    EXPECT_EQ(ranges.values.at(1).name, "x");
    EXPECT_EQ(found(measure(norm, {255.875, 1}, Chip::m1, precision)), Lines{});
    EXPECT_TRUE(finds(measure(norm, {256, 1}, Chip::m1, precision), "2 [fp16-overflow]", "65536"));
  }
}

TEST(Ranges, SeparateCausesAreEachFound) {
  const Ranges ranges = measure(R"(tensor<T, [1, 1]> a = square(x = x);
      tensor<T, [1, 1]> b = add(x = a, y = a);
      tensor<T, [1, 1]> c = sqrt(x = b);
      tensor<T, [1, 1]> y = square(x = c);)",
                                {300});
  EXPECT_EQ(found(ranges), (Lines{"2 [fp16-overflow]", "5 [fp16-overflow]"}));
  EXPECT_EQ(ranges.warnings.at(1).message, "'y' reaches 180000, above fp16's 65504");
}

TEST(Ranges, AnInputOverflowsFromWhereItRoundsToInfinity) {
  constexpr std::string_view copy = "tensor<T, [1, 1]> y = relu(x = x);";
  EXPECT_EQ(found(measure(copy, {65519})), Lines{});
  EXPECT_TRUE(finds(measure(copy, {65520}), "1 [fp16-overflow]", "'x' reaches 65520"));
  EXPECT_TRUE(test::failsWith([&] { measure(copy, {65520}, Chip::m1, "fp16"); }, "bad-input"));
}

TEST(Ranges, ExpOverflowsButSoftmaxIsSafe) {
  constexpr std::string_view exp = "tensor<T, [1, 2]> y = exp(x = x);";
  EXPECT_EQ(found(measure(exp, {11.08, -50})), Lines{});
  EXPECT_TRUE(finds(measure(exp, {11.1, -50}), "2 [fp16-overflow]", "'x' reaches 11.1"));
  EXPECT_TRUE(finds(measure(exp, {100, 0}), "2 [fp16-overflow]", "reaches infinity"));
  EXPECT_EQ(found(measure("tensor<T, [1, 2]> y = softmax(x = x);", {100, 0})), Lines{});
  constexpr std::string_view softplus = "tensor<T, [1, 1]> y = softplus(x = x);";
  EXPECT_EQ(found(measure(softplus, {10.3})), Lines{});
  EXPECT_TRUE(finds(measure(softplus, {10.5}), "2 [fp16-overflow]", "0 for softplus"));
}

TEST(Ranges, SumsStopAt32768) {
  const std::string dot = dotWith({128, 128});
  EXPECT_TRUE(finds(measure(dot, {150, 150}), "2 [ane-sum-overflow]",
                    "'y' reaches 38400, above the reported ANE linear ceiling of about 32752"));
  EXPECT_TRUE(finds(measure(dot, {-128, -128}), "2 [ane-sum-overflow]", "32768"));
  const Ranges fits = measure(dot, {128, 127.875});
  EXPECT_EQ(found(fits), Lines{});
  EXPECT_EQ(fits.values.at(0).largest, 32752);
  EXPECT_EQ(fits.values.at(0).ceiling, 32752);
  EXPECT_TRUE(finds(measure(dot, {300, 300}), "2 [fp16-overflow]", "by 4 or more"));
  EXPECT_EQ(found(measure("tensor<T, [1, 1]> y = add(x = x, y = x);", {30000})), Lines{});
}

TEST(Ranges, ARunningSumCanPassTheCeilingAndComeBack) {
  const Floats x{200, 200, 200};
  EXPECT_TRUE(finds(measure(dotWith({100, 100, -100}), x), "2 [ane-sum-overflow]",
                    "ends at 20000, but its running sum reaches 40000"));
  EXPECT_EQ(found(measure(dotWith({100, -100, 100}), x)), Lines{});
  EXPECT_TRUE(finds(measure(dotWith({100, -100, 0}, ", bias = tensor<T, [1]>([16000.0])"), x),
                    "2 [ane-sum-overflow]", "ends at 16000, but its running sum reaches 36000"));
}

TEST(Ranges, AttentionScoresAreSums) {
  const Program program = programOf(
      "tensor<T, [1, 1, 4]> x",
      "tensor<T, [1, 1, 4]> y = scaled_dot_product_attention(query = x, key = x, value = x);",
      "fp16");
  EXPECT_TRUE(finds(measureRanges(program, {{"x", Tensor({1, 1, 4}, Floats(4, 128))}}),
                    "2 [ane-sum-overflow]", "a score of 'y' reaches 32768"));
}

TEST(Ranges, SmallProductsAreLost) {
  // 1.5 steps round to 2, 2^-17 is dropped, and 2^-16 is exact.
  EXPECT_TRUE(finds(measure(dotWith({0x1p-8}), {0x1.8p-8}), "2 [ane-small-products]", "by 33%"));
  EXPECT_TRUE(finds(measure(dotWith({0x1p-8}), {0x1p-9}), "2 [ane-small-products]", "by 100%"));
  EXPECT_EQ(found(measure(dotWith({0x1p-8}), {0x1p-8})), Lines{});
  EXPECT_EQ(found(measure(dotWith({0x1p-8, 1}), {0x1p-9, 1})), Lines{});
}

TEST(Ranges, SlicesInsideTheLastAxisStopAt4094OnTheOldestChips) {
  const auto from = [](int begin) {
    return fmt::format(
        "tensor<T, [1, 1]> y = slice_by_size(x = x, begin = tensor<int32, [2]>([0, "
        "{}]), size = tensor<int32, [2]>([1, 1]));",
        begin);
  };
  EXPECT_TRUE(finds(measure(from(1), {0, -4096}, Chip::m2), "2 [ane-slice-overflow]", "h14"));
  EXPECT_EQ(found(measure(from(1), {0, 4096}, Chip::m3)), Lines{});
  EXPECT_EQ(found(measure(from(1), {5000, 4094})), Lines{});
  EXPECT_EQ(found(measure(from(0), {5000, 5000})), Lines{});
}

TEST(Ranges, NanIsReportedWhereItStarts) {
  constexpr std::string_view root = R"(tensor<T, [1, 1]> r = sqrt(x = x);
      tensor<T, [1, 1]> y = add(x = r, y = r);)";
  EXPECT_TRUE(finds(measure(root, {-1}), "2 [ane-nan]", "sqrt gives NaN in 'r'"));
  EXPECT_TRUE(finds(measure(root, {NAN}), "1 [ane-nan]", "'x' holds NaN"));
  EXPECT_TRUE(finds(measure("tensor<T, [1, 1]> y = log(x = x, epsilon = fp32(0.0));", {0}),
                    "2 [ane-nan]", "-45440"));
}

TEST(Ranges, MasksMustBeFiniteAndLeaveRoom) {
  const auto masked = [](std::string_view value, std::string_view op) {
    return fmt::format(R"(tensor<T, [2]> mask = const()[val = tensor<T, [2]>([0.0, {}])];
        tensor<T, [1, 2]> s = add(x = x, y = mask);
        tensor<T, [1, 2]> y = {}(x = s);)",
                       value, op);
  };
  const Floats x{1, -16};
  EXPECT_TRUE(finds(measure(masked("-inf", "softmax"), x), "2 [ane-infinite-mask]", "softmax"));
  EXPECT_EQ(found(measure(masked("-inf", "relu"), x)), Lines{});
  EXPECT_TRUE(finds(measure(masked("-3e+38", "softmax"), x), "2 [fp16-overflow]", "-40000"));
  EXPECT_TRUE(finds(measure(masked("-65504.0", "softmax"), x), "3 [fp16-overflow]", "65520"));
  EXPECT_EQ(found(measure(masked("-40000.0", "softmax"), x)), Lines{});
}

TEST(Ranges, ABoundThatMeansNoneIsNoOverflow) {
  EXPECT_EQ(found(measure(
                "tensor<T, [1, 1]> y = clip(x = x, alpha = fp32(0.0), beta = fp32(3e+38));", {5})),
            Lines{});
}

TEST(Ranges, TableErrorsMatterNearZero) {
  constexpr std::string_view gelu = "tensor<T, [1, 1]> y = gelu(x = x);";
  EXPECT_TRUE(finds(measure(gelu, {0.1}), "2 [ane-table-error]", "0.006"));  // 0.054
  EXPECT_EQ(found(measure(gelu, {0.12})), Lines{});                          // 0.066
  const std::string gate = "tensor<T, [1, 1]> s = sigmoid(x = x); tensor<T, [1, 1]> y = ";
  EXPECT_TRUE(finds(measure(gate + "mul(x = x, y = s);", {-4}), "2 [ane-table-error]"));  // 0.018
  EXPECT_EQ(found(measure(gate + "identity(x = s);", {-4})), Lines{});
  constexpr std::string_view ratio = R"(tensor<T, [1, 2]> s = sigmoid(x = x);
      tensor<T, [1, 2]> y = real_div(x = x, y = s);)";
  EXPECT_TRUE(finds(measure(ratio, {0, -6}), "2 [ane-table-error]", "real_div"));  // 0.0025
  EXPECT_EQ(found(measure(ratio, {0, -5})), Lines{});                              // 0.0067
}

TEST(Ranges, LostPrecisionIsReportedOnce) {
  constexpr std::string_view body =
      R"(tensor<T, [1, 1]> big = add(x = x, y = tensor<T, [1]>([2048.0]));
      tensor<T, [1, 1]> back = sub(x = big, y = tensor<T, [1]>([2048.0]));
      tensor<T, [1, 1]> y = mul(x = back, y = back);)";
  EXPECT_TRUE(finds(measure(body, {2.5}), "3 [fp16-diverges]",
                    "'back' is off by 20% in fp16: it has 2 where fp32 gives 2.5"));
  EXPECT_EQ(found(measure(body, {2.03125})), Lines{});

  constexpr std::string_view index =
      R"(tensor<int32, [1, 1]> y = cast(x = x, dtype = string("int32"));)";
  EXPECT_TRUE(finds(measure(index, {2049}), "2 [fp16-diverges]", "has 2048"));
  EXPECT_EQ(found(measure(index, {2048})), Lines{});
  EXPECT_EQ(found(measure(index, {2.9999})), Lines{});
}

TEST(Ranges, FollowsLoopsAndStates) {
  const Ranges loop =
      measure(R"(int32 n, tensor<T, [1, 1]> y = while_loop(loop_vars = (int32(0), x))
      (int32 i, tensor<T, [1, 1]> a) { bool more = less(x = i, y = int32(4)); } -> (more)
      (int32 j, tensor<T, [1, 1]> b) { int32 next = add(x = j, y = int32(1));
        tensor<T, [1, 1]> c = mul(x = b, y = x); } -> (next, c);)",
              {20});
  EXPECT_TRUE(finds(loop, "5 [fp16-overflow]", "160000"));

  const Program program =
      programOf("state<tensor<T, [1]>> s", R"(tensor<T, [1]> a = read_state(input = s);
      tensor<T, [1]> b = square(x = a);
      write_state(input = s, data = b);
      tensor<T, [1]> y = read_state(input = s);)",
                "fp16");
  EXPECT_TRUE(
      finds(measureRanges(program, {{"s", Tensor({1}, Floats{300})}}), "3 [fp16-overflow]"));
  EXPECT_EQ(found(measureRanges(program, {})), Lines{});
}

/// Gives each input seeded numbers.
struct Seeded : ir::KnownValues {
  std::optional<ir::Datum> datumOf(const ir::Value& value) override {
    if (value.producer()) return KnownValues::datumOf(value);
    return test::seededTensor(fp32, value.shape(), value.name[0]);
  }
};

TEST(Sums, TermsAddUpToWhatTheKernelGives) {
  const Program program = programOf(
      "tensor<T, [2, 4, 5, 6]> x, tensor<T, [6, 2, 2, 3]> w, tensor<T, [4, 6, 5]> m, "
      "tensor<T, [5]> v, tensor<T, [2, 6, 5, 3]> e",
      R"(tensor<T, [2, 6, 3, 4]> a = conv(x = x, weight = w, groups = int32(2), strides = tensor<int32, [2]>([2, 1]), pad_type = string("custom"), pad = tensor<int32, [4]>([1, 0, 0, 0]));
      tensor<T, [2, 2, 9, 8]> b = conv_transpose(x = x, weight = tensor<T, [4, 1, 1, 2]>([[[[1.0, 2.0]]], [[[3.0, 4.0]]], [[[5.0, 6.0]]], [[[7.0, 8.0]]]]), bias = tensor<T, [2]>([1.0, 2.0]), groups = int32(2), strides = tensor<int32, [2]>([2, 1]), dilations = tensor<int32, [2]>([1, 2]));
      tensor<T, [2, 4, 5, 5]> c = matmul(x = x, y = m);
      tensor<T, [2, 4, 6, 6]> d = matmul(x = x, y = m, transpose_x = bool(true), transpose_y = bool(true));
      tensor<T, [4, 6]> f = matmul(x = m, y = v);
      tensor<T, [2, 4, 6]> g = matmul(x = v, y = x);
      tensor<T, [2, 4, 5, 3]> y = einsum(values = (x, e), equation = string("nchw,nwhu->nchu"));)",
      "fp32");
  for (const ir::Operation& op : program.module().function().body) {
    if (op.is(ir::Op::const_)) continue;
    Seeded seeded;
    ir::Call call(op, seeded);
    const passes::Sums sums = passes::sumsOf(call, std::get<Tensor>(call.evaluate()[0])).value();
    Floats totals(sums.totals.size());
    for (std::int64_t i = 0; i < std::ssize(totals); ++i) {
      sums.forEachTerm(i, [&](float a, float b) { totals[i] += a * b; });
    }
    SCOPED_TRACE(op.result()->name);
    EXPECT_TRUE(test::isClose({sums.totals.shape(), totals}, sums.totals, 1e-5));
    EXPECT_TRUE(test::isClose(sums.evaluate(sums.x, sums.weight, sums.bias), sums.totals, 1e-5));
  }
}

TEST(Sums, TooManyToFollowGiveABound) {
  // Four sums of 20000 - 20000 + 20000, said to be so long that only two can be followed.
  const Tensor totals({4}, Floats(4, 20000));
  const passes::Sums sums{
      totals,
      totals,
      std::nullopt,
      totals,
      std::int64_t{1} << 28,
      [](const Tensor&, const Tensor&, const auto&) { return Tensor({4}, Floats(4, 60000)); },
      [](std::int64_t, passes::Sums::Visit visit) {
        for (const float sign : {1, -1, 1}) visit(sign, 20000);
      }};
  const passes::SumOverflow overflow = passes::findOverflow(sums).value();
  EXPECT_EQ(overflow.kind, passes::SumOverflow::Kind::bound);
  EXPECT_EQ(overflow.magnitude, 40000);
}

}  // namespace
}  // namespace milane
