#include "tools/bench.h"

#include <algorithm>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/npz.h"
#include "milane/read.h"

namespace milane {
namespace {

using namespace tools;

constexpr std::string_view flexibleProduct = R"(program(1.3) {
  func main<ios18>(tensor<fp32, [?, 6]> a, tensor<fp32, [6, 5]> b) {
    tensor<fp32, [?, 5]> y = matmul(x = a, y = b);
  } -> (y); })";

const BenchOptions fourRows{.run = {.device = Device::cpu}, .shapes = {{"a", {4, 6}}}, .runs = 7};

TEST(Bench, TakesPercentilesByRankAndTeraflopsAtTheMedian) {
  Benchmark result;
  result.runTimes = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  for (const auto& [percent, time] : {std::pair{0, 1}, {50, 5}, {51, 6}, {90, 9}, {99, 10}}) {
    EXPECT_EQ(result.percentile(percent), time);
  }
  EXPECT_EQ(result.teraflops(), std::nullopt);
  result.multiplyAccumulates = 10'000'000'000'000;
  EXPECT_EQ(result.teraflops(), 4);
}

TEST(Bench, CompilesASourceAndCountsItsWork) {
  const test::Scratch scratch;
  const Benchmark result = bench(scratch.write("model.mil", flexibleProduct), fourRows);
  EXPECT_TRUE(result.compileTime);
  EXPECT_FALSE(result.isAneHardware);
  EXPECT_TRUE(result.device.starts_with("cpu"));
  EXPECT_EQ(result.multiplyAccumulates, 4 * 6 * 5);
  EXPECT_EQ(result.runTimes.size(), 7U);
  EXPECT_TRUE(std::ranges::is_sorted(result.runTimes));
}

TEST(Bench, ChecksItsOptionsAndInputs) {
  const test::Scratch scratch;
  const auto model = scratch.write("model.mil", flexibleProduct);
  BenchOptions options = fourRows;
  std::vector<std::string> warnings;
  options.run.onWarning = [&](const Diagnostic& warning) { warnings.push_back(warning.message); };
  options.inputs = scratch / "in.npz";
  saveNpz({{"b", Tensor::zeros(fp16, {6, 5})}, {"c", Tensor()}}, options.inputs);
  bench(model, options);
  EXPECT_EQ(warnings, std::vector<std::string>{"the model has no input 'c'; it is ignored"});

  saveNpz({{"b", Tensor::zeros(fp32, {5, 6})}}, options.inputs);
  EXPECT_TRUE(test::failsWith([&] { bench(model, options); }, "bad-input", "'b'"));
  options.runs = 0;
  EXPECT_TRUE(test::failsWith([&] { bench(model, options); }, "bad-option", "at least 1"));
}

TEST(Bench, SeedsIndicesThatFit) {
  const test::Scratch scratch;
  const auto model = scratch.write("model.mil", R"(program(1.3) {
    func main<ios18>(tensor<int32, [64]> i, tensor<fp32, [2]> x) {
      tensor<fp32, [64]> y = gather(x = x, indices = i);
    } -> (y); })");
  EXPECT_EQ(bench(model, {.run = {.device = Device::cpu}, .runs = 1}).multiplyAccumulates, 0);
}

using BenchOnDouble = test::AneDoubleTest;

TEST_F(BenchOnDouble, TakesACompiledFolderAndClaimsNoHardware) {
  const test::Scratch scratch;
  CompileOptions options{.device = Device::cpu, .interleave = 1};
  options.shapes["a"] = {4, 6};
  compile(parse(flexibleProduct), options).save(scratch / "out");
  const Benchmark result = bench(scratch / "out", {.run = {.device = Device::ane}, .runs = 2});
  EXPECT_FALSE(result.compileTime);
  EXPECT_FALSE(result.isAneHardware);
  EXPECT_EQ(result.device, "ANE test double (not hardware), client route");
  EXPECT_EQ(result.multiplyAccumulates, 4 * 6 * 5);
  const BenchOptions threeRows{.shapes = {{"a", {3, 6}}}};
  EXPECT_TRUE(test::failsWith([&] { bench(scratch / "out", threeRows); }, "bad-input", "a=3x6"));
}

}  // namespace
}  // namespace milane
