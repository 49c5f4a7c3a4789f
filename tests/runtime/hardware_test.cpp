// What only a real Neural Engine can show. Anywhere else these tests are skipped, and say why.
#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/read.h"
#include "milane/session.h"
#include "tools/bench.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/probe_text.h"

namespace milane {
namespace {

using namespace tools;

constexpr std::string_view attentionBlock = R"(program(1.3) {
  func main<ios18>(tensor<fp32, [1, 24, 40]> x) {
    tensor<fp32, [1, 24, 24]> scores = matmul(x = x, y = x, transpose_y = bool(true));
    tensor<fp32, [1, 24, 24]> scaled = mul(x = scores, y = fp32(0.125));
    tensor<fp32, [1, 24, 24]> shares = softmax(x = scaled);
    tensor<fp32, [1, 24, 40]> mixed = matmul(x = shares, y = x);
    tensor<fp32, [1, 24, 40]> y = add(x = x, y = mixed);
  } -> (y); })";

constexpr std::string_view runningSum = R"(program(1.3) {
  func main<ios18>(state<tensor<fp16, [8, 8]>> total, tensor<fp16, [8, 8]> x) {
    tensor<fp16, [8, 8]> before = read_state(input = total);
    tensor<fp16, [8, 8]> y = matmul(x = x, y = x);
    tensor<fp16, [8, 8]> after = add(x = before, y = y);
    write_state(data = after, input = total);
  } -> (y); })";

class Hardware : public testing::TestWithParam<Route> {
 protected:
  void SetUp() override {
    if (const auto reason = whyNoAne()) GTEST_SKIP() << "needs a Neural Engine: " << *reason;
  }

  const ModelOptions onAne{.device = Device::ane, .route = GetParam()};

 private:
  test::ScopedVariable noDouble_{"MILANE_ANE_LIBRARY", std::nullopt};
  test::Scratch cache_;
  test::ScopedVariable cacheFolder_{"MILANE_CACHE_DIR", cache_.path().string()};
};

TEST_P(Hardware, PassesTheBasicProbes) {
  for (const probing::Probe& probe : probing::basicProbes()) {
    const probing::Outcome outcome = probing::examine(probe, onAne);
    // Going on could be a burst of failed compiles.
    ASSERT_EQ(nameOf(outcome.verdict), "accepted") << probe.name << ": " << outcome.detail;
  }
}

TEST_P(Hardware, AgreesWithTheCpuOnNewInputsToOneModel) {
  const Program program = parse(attentionBlock);
  const Model cpu(program, {.device = Device::cpu});
  const Model ane(program, onAne);
  for (std::uint32_t seed = 1; seed <= 3; ++seed) {
    const Tensors inputs = test::seededInputs(cpu.inputs(), seed);
    EXPECT_TRUE(test::areClose(ane.run(inputs), cpu.run(inputs), 0.02)) << seed;
  }
}

TEST_P(Hardware, KeepsAStateBetweenRuns) {
  const auto filled = [](double value) {
    return probing::tabulate({8, 8}, [=](std::int64_t) { return value; });
  };
  Session session(Model(parse(runningSum), onAne));
  for (int i = 0; i < 3; ++i) session.run({{"x", filled(1)}});
  EXPECT_EQ(session.buffer("total").read(), filled(24));
}

TEST_P(Hardware, IsNamedAsHardwareByBench) {
  const test::Scratch scratch;
  const Benchmark result =
      bench(scratch.write("model.mil", attentionBlock), {.run = onAne, .runs = 2});
  EXPECT_TRUE(result.isAneHardware);
  EXPECT_TRUE(result.device.starts_with("Apple Neural Engine")) << result.device;
}

INSTANTIATE_TEST_SUITE_P(EachRoute, Hardware, testing::Values(Route::client, Route::inMemory));

}  // namespace
}  // namespace milane
