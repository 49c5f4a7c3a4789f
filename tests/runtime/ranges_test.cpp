#include "milane/ranges.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "harness/checks.h"
#include "milane/read.h"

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

/// Those that reach an output as the program is written, whether or not `compile` cures them.
std::vector<Diagnostic> faultsOf(const Ranges& ranges) {
  std::vector<Diagnostic> faults = ranges.cured;
  faults.insert(faults.end(), ranges.warnings.begin(), ranges.warnings.end());
  std::ranges::sort(faults, {}, [](const Diagnostic& d) { return d.position.line; });
  return faults;
}

Lines found(const Ranges& ranges) {
  Lines lines;
  for (const Diagnostic& d : faultsOf(ranges)) {
    lines.push_back(fmt::format("{} [{}]", d.position.line, d.code));
  }
  return lines;
}

/// The one finding is at `where`, has a fix, and says `words`.
testing::AssertionResult finds(const Ranges& ranges, const std::string& where,
                               std::string_view words = {}) {
  std::string text;
  for (const Diagnostic& finding : faultsOf(ranges)) text += render(finding);
  return testing::AssertionResult(found(ranges) == Lines{where} &&
                                  !faultsOf(ranges)[0].fix.empty() &&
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
    EXPECT_TRUE(finds(ranges, "2 [fp16-overflow]", "'sq' reaches 160000, above fp16's 65504"));
    EXPECT_TRUE(faultsOf(ranges).at(0).fix.starts_with("divide 'x' by 2 "));
    EXPECT_EQ(ranges.values.at(0).name, "sq");
    EXPECT_EQ(ranges.values.at(0).largest, 160000);
    EXPECT_EQ(ranges.values.at(1).name, "x");
    EXPECT_EQ(found(measure(norm, {255.875, 1}, Chip::m1, precision)), Lines{});
    // The chip reads that infinity as 65536, which is right.
    EXPECT_EQ(measure(norm, {256, 1}, Chip::m1, precision).harmless.size(), 1);
  }
}

TEST(Ranges, SeparateCausesAreEachFound) {
  const Ranges ranges = measure(R"(tensor<T, [1, 1]> a = square(x = x);
      tensor<T, [1, 1]> b = add(x = a, y = a);
      tensor<T, [1, 1]> c = sqrt(x = b);
      tensor<T, [1, 1]> y = square(x = c);)",
                                {300});
  EXPECT_EQ(found(ranges), (Lines{"2 [fp16-overflow]", "5 [fp16-overflow]"}));
  EXPECT_EQ(faultsOf(ranges).at(1).message, "'y' reaches 180000, above fp16's 65504");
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
  EXPECT_EQ(found(measure("tensor<T, [1, 2]> y = softmax(x = x);", {100, 0})), Lines{});
  constexpr std::string_view softplus = "tensor<T, [1, 1]> y = softplus(x = x);";
  EXPECT_EQ(found(measure(softplus, {10.3})), Lines{});
  EXPECT_TRUE(finds(measure(softplus, {10.5}), "2 [fp16-overflow]", "0 for softplus"));
}

TEST(Ranges, SumsStopAt32768) {
  const std::string dot = dotWith({128, 128});
  EXPECT_TRUE(finds(measure(dot, {150, 150}), "2 [ane-sum-overflow]",
                    "'y' reaches 38400, above the ANE's ceiling of 32752"));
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
                    "ends within 20000, but on the way passes"));
  EXPECT_EQ(found(measure(dotWith({100, -100, 100}), x)), Lines{});
  EXPECT_TRUE(finds(measure(dotWith({100, -100, 0}, ", bias = tensor<T, [1]>([16000.0])"), x),
                    "2 [ane-sum-overflow]", "ends within 16000, but on the way passes"));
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
  const Ranges logarithm = measure("tensor<T, [1, 1]> y = log(x = x, epsilon = fp32(0.0));", {0});
  EXPECT_NE(logarithm.harmless.at(0).message.find("-45440"), std::string::npos);
}

TEST(Ranges, AMaskThatOnlyASoftmaxSeesIsNoFault) {
  for (const std::string_view value : {"-inf", "-3e+38", "-65504.0"}) {
    const std::string body =
        fmt::format(R"(tensor<T, [1, 2]> s = add(x = x, y = tensor<T, [2]>([0.0, {}]));
        tensor<T, [1, 2]> y = softmax(x = s);)",
                    value);
    EXPECT_EQ(found(measure(body, {1, -16})), Lines{}) << value;
  }
}

TEST(Ranges, NoticesAComparisonThatFlips) {
  constexpr std::string_view body = "tensor<bool, [1, 2]> y = equal(x = x, y = fp32(50256));";
  EXPECT_TRUE(finds(measure(body, {50250, 50256}), "2 [fp16-diverges]", "50% of 'y' flip"));
  EXPECT_EQ(found(measure(body, {7, 50256})), Lines{});
}

TEST(Ranges, ABoundThatMeansNoneIsNoOverflow) {
  EXPECT_EQ(found(measure(
                "tensor<T, [1, 1]> y = clip(x = x, alpha = fp32(0.0), beta = fp32(3e+38));", {5})),
            Lines{});
}

TEST(Ranges, TableErrorsMatterNearZero) {
  constexpr std::string_view gelu = "tensor<T, [1, 1]> y = gelu(x = x);";
  EXPECT_TRUE(finds(measure(gelu, {0.1}), "2 [ane-table-error]", "takes this gelu from a table"));
  EXPECT_EQ(found(measure(gelu, {2})), Lines{});
}

TEST(Ranges, LostPrecisionIsReportedOnce) {
  constexpr std::string_view body =
      R"(tensor<T, [1, 1]> big = add(x = x, y = tensor<T, [1]>([2048.0]));
      tensor<T, [1, 1]> back = sub(x = big, y = tensor<T, [1]>([2048.0]));
      tensor<T, [1, 1]> y = mul(x = back, y = back);)";
  EXPECT_TRUE(finds(measure(body, {2.5}), "3 [fp16-diverges]",
                    "'back' is off by 20% in fp16: it has 2 where fp32 gives 2.5"));
  EXPECT_EQ(found(measure(body, {2.0078125})), Lines{});

  constexpr std::string_view index =
      R"(tensor<int32, [1, 1]> y = cast(x = x, dtype = string("int32"));)";
  EXPECT_TRUE(finds(measure(index, {2049}), "2 [fp16-diverges]", "has 2048"));
  EXPECT_EQ(found(measure(index, {2048})), Lines{});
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

TEST(Ranges, EndsWithEachOutputsErrorAndSetsApartWhatIsCured) {
  const Ranges ranges = measure(R"(tensor<T, [1, 2]> sq = mul(x = x, y = x);
      tensor<T, [1, 1]> ms = reduce_mean(x = sq, axes = tensor<int32, [1]>([1]), keep_dims = bool(true));
      tensor<T, [1, 1]> inv = rsqrt(x = ms);
      tensor<T, [1, 2]> y = mul(x = x, y = inv);)",
                                {400, -300});
  EXPECT_TRUE(ranges.warnings.empty());
  EXPECT_EQ(ranges.cured.size(), 1);
  EXPECT_GT(ranges.asWritten.at(0).error, 0.1);
  EXPECT_LT(ranges.compiled.at(0).error, 0.002);
}

TEST(Ranges, AFaultThatReachesNoOutputIsHarmless) {
  const Ranges ranges = measure(R"(tensor<T, [1, 2]> sq = square(x = x);
      tensor<T, [1, 1]> y = reduce_min(x = sq, axes = tensor<int32, [1]>([1]), keep_dims = bool(true));)",
                                {400, 2});
  EXPECT_EQ(found(ranges), Lines{});
  EXPECT_EQ(ranges.harmless.size(), 1);
}

TEST(Ranges, JudgesACompiledModelsOwnSteps) {
  const Model model =
      compile(programOf("tensor<T, [1]> x", "tensor<T, [1]> y = square(x = x);", "fp32"),
              {.target = Chip::m4, .device = Device::cpu});
  const Ranges ranges = measureRanges(model, {{"x", Tensor({1}, Floats{300})}});
  EXPECT_TRUE(finds(ranges, "2 [fp16-overflow]", "90000"));
  EXPECT_EQ(ranges.compiled.at(0).error, INFINITY);
}

}  // namespace
}  // namespace milane
