// The pass verifier, shown programs that a faulty pass might have made.
#include <fmt/format.h>

#include "harness/checks.h"
#include "milane/read.h"
#include "passes/pass_manager.h"
#include "passes/verify/difference.h"
#include "passes/verify/pass_verifier.h"

namespace milane::passes {
namespace {

using test::failsWith;

std::unique_ptr<Module> moduleOf(std::string_view statements) {
  return workingCopy(parse(
      fmt::format("program(1.3) {{ func main<ios18>(tensor<fp16, [4, 4]> x) {{\n{}\n}} -> (y); }}",
                  statements)));
}

/// The warnings about `after`.
std::string check(std::string_view before, std::string_view after, const Tensors& inputs = {}) {
  Diagnostics diagnostics;
  PassVerifier(moduleOf(before), inputs).check("faulty", moduleOf(after), diagnostics);
  std::string warnings;
  diagnostics.flush([&](const Diagnostic& warning) { warnings += render(warning); });
  return warnings;
}

constexpr std::string_view plain = "tensor<fp16, [4, 4]> y = identity(x = x);";

std::string shifted(std::string_view op, int by) {
  return fmt::format(
      "tensor<fp16, [4, 4]> far = add(x = x, y = fp16({1}));\n"
      "tensor<fp16, [4, 4]> y = {0}(x = far, y = fp16({1}));",
      op, by);
}

TEST(Verify, AcceptsTheSameNumbers) { EXPECT_EQ(check(plain, shifted("sub", 1)), ""); }

TEST(Verify, NamesThePassAndTheFirstValueThatDiverges) {
  const auto action = [] { check(shifted("sub", 1), shifted("add", 2)); };
  EXPECT_TRUE(failsWith(action, "pass-diverged", ":2:22: error: after pass 'faulty', 'far' has"));
  EXPECT_TRUE(failsWith(action, "pass-diverged", "so output 'y' has"));
}

TEST(Verify, SeesElementsInTheWrongOrder) {
  const std::string_view turned =
      "tensor<fp16, [4, 4]> y = transpose(x = x, perm = tensor<int32, [2]>([1, 0]));";
  EXPECT_TRUE(failsWith([&] { check(plain, turned); }, "pass-diverged", "'y' has"));
}

TEST(Verify, OnlyWarnsOfRounding) {
  EXPECT_NE(check(plain, shifted("sub", 1024)).find("warning: after pass 'faulty', 'y' has"),
            std::string::npos);
}

TEST(Verify, RefusesAnOverflowOnTheGivenInputs) {
  const Tensors large{{"x", Tensor({4, 4}, std::vector(16, 60000.0))}};
  EXPECT_TRUE(failsWith([&] { check(plain, shifted("sub", 8192), large); }, "pass-diverged",
                        "'y' has inf where it had 60000; the cause is fp16"));
}

TEST(Verify, DoesNotCallACureADivergence) {
  const Tensors large{{"x", Tensor({4, 4}, std::vector(16, 60000.0))}};
  const std::string_view cured = R"(tensor<fp16, [4, 4]> half = mul(x = x, y = fp16(0.5));
      tensor<fp16, [4, 4]> near = add(x = half, y = fp16(4096));
      tensor<fp16, [4, 4]> y = real_div(x = half, y = near);)";
  const std::string_view faulty =
      "tensor<fp16, [4, 4]> far = add(x = x, y = fp16(8192));\n"
      "tensor<fp16, [4, 4]> y = real_div(x = x, y = far);";
  EXPECT_NE(check(faulty, cured, large).find(":2:22: note: 'far' overflowed fp16"),
            std::string::npos);
}

TEST(Verify, DoesNotBlameAMaskForALaterFault) {
  const auto attention = [](int mask, int gain) {
    return fmt::format(
        R"(tensor<fp16, [4, 4]> masked = add(x = x, y = tensor<fp16, [4]>([0, 0, 0, {}]));
        tensor<fp16, [4, 4]> weights = softmax(x = masked);
        tensor<fp16, [4, 4]> y = mul(x = weights, y = fp16({}));)",
        mask, gain);
  };
  EXPECT_TRUE(failsWith([&] { check(attention(-60000, 1), attention(-40000, 2)); }, "pass-diverged",
                        ":4:30: error: after pass 'faulty', 'y' has"));
}

TEST(Verify, RefusesAProgramWhoseNumbersAreRandom) {
  const std::string_view random =
      "tensor<fp16, [64]> y = random_uniform(shape = tensor<int32, [1]>([64]), low = fp16(0), "
      "high = fp16(1));";
  EXPECT_TRUE(failsWith([&] { check(random, random); }, "cannot-run", "random_uniform"));
}

TEST(Difference, IsRelativeToTheLargestElementAndExactForIntegers) {
  const auto between = [](const auto& a, const auto& b) {
    return differenceOf(Tensor({2}, a), Tensor({2}, b)).relative;
  };
  EXPECT_EQ(between(std::vector{1.0, -8.0}, std::vector{3.0, -8.0}), 0.25);
  EXPECT_EQ(between(std::vector{1.0, 8.0}, std::vector<double>{NAN, 8.0}), INFINITY);
  EXPECT_EQ(between(std::vector{100000, 1}, std::vector{100001, 1}), INFINITY);
}

}  // namespace
}  // namespace milane::passes
