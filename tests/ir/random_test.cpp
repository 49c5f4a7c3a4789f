// The random ops' statistics and seeds. Each tolerance is at least five standard errors.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "harness/checks.h"
#include "ir/eval/interpreter.h"
#include "milane/read.h"

namespace milane::test {
namespace {

using Sample = std::vector<float>;

/// Each call gives the 40000 numbers that one run of `call` draws. It may use `n` as their shape.
std::function<Sample()> sampler(std::string_view call) {
  const Program program = parse(fmt::format(R"(program(1.3) {{ func main<ios18>() {{
      tensor<int32, [1]> n = const()[val = tensor<int32, [1]>([40000])];
      tensor<fp32, [40000]> y = {};
    }} -> (y); }})",
                                            call));
  return [program] {
    return ir::Interpreter(*program.module().functions.front()).run({}).at("y").values<float>();
  };
}

double shareBelow(const Sample& sample, double bound) {
  const auto count = std::ranges::count_if(sample, [=](float x) { return x < bound; });
  return static_cast<double>(count) / static_cast<double>(sample.size());
}

TEST(RandomOps, FollowTheirDistributions) {
  constexpr double tolerance = 0.0125;
  const Sample coins = sampler("random_bernoulli(shape = n, prob = fp32(0.3), seed = int32(1))")();
  EXPECT_NEAR(shareBelow(coins, 1), 0.7, tolerance);

  const Sample even = sampler("random_uniform(shape = n, low = fp32(-3), seed = int32(2))")();
  const Sample bell =
      sampler("random_normal(shape = n, mean = fp32(-1), stddev = fp32(2), seed = int32(3))")();
  for (int bound = -5; bound <= 3; ++bound) {
    EXPECT_NEAR(shareBelow(even, bound), std::clamp((bound + 3) / 4.0, 0.0, 1.0), tolerance);
    EXPECT_NEAR(shareBelow(bell, bound), std::erfc(-(bound + 1) / std::sqrt(8.0)) / 2, tolerance);
  }

  for (const char* weights : {R"(([1, 2, 5]), mode = string("probs"))", "([0, 0.6931, 1.6094])"}) {
    const Sample picks = sampler(fmt::format(
        "random_categorical(size = int32(40000), seed = int32(4), x = tensor<fp32, [3]>{})",
        weights))();
    EXPECT_NEAR(shareBelow(picks, 1), 1.0 / 8, tolerance);
    EXPECT_NEAR(shareBelow(picks, 2), 3.0 / 8, tolerance);
  }
}

TEST(RandomOps, RepeatOnlyWithASeed) {
  const auto fresh = sampler("random_uniform(shape = n)");
  EXPECT_NE(fresh(), fresh());
  const auto seeded = sampler("random_uniform(shape = n, seed = int32(5489))");
  EXPECT_EQ(seeded(), seeded());
  // The C++ standard gives the 10000th output of mt19937_64 from this seed.
  EXPECT_EQ(seeded()[9999], static_cast<float>(9981545732273789042.0 * 0x1p-64));
}

}  // namespace
}  // namespace milane::test
