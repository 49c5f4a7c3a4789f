// The simulator's rules, through `Device::sim`. The edge values are those that chips gave.
#include <cmath>

#include <fmt/ranges.h>

#include "harness/checks.h"
#include "milane/model.h"
#include "milane/read.h"

namespace milane {
namespace {

using Floats = std::vector<float>;
constexpr float inf = INFINITY;

Program programOf(std::string_view inputs, std::string_view body) {
  return parse(
      fmt::format("program(1.3) {{ func main<ios18>({}) {{\n{}\n}} -> (y); }}", inputs, body));
}

Floats simulated(const Program& program, const Tensor& x, Chip chip) {
  const Model model(program, {.device = Device::sim, .target = chip});
  return model.run({{"x", x}}, [](const Diagnostic&) {}).at("y").values<float>();
}

/// `call` gives `count` elements, or as many as `x` has. `before` may define more values.
Floats apply(std::string_view call, const Floats& x, Chip chip = Chip::m4, std::size_t count = 0,
             std::string_view before = {}) {
  return simulated(programOf(fmt::format("tensor<fp16, [{}]> x", x.size()),
                             fmt::format("{} tensor<fp16, [{}]> y = {};", before,
                                         count > 0 ? count : x.size(), call)),
                   Tensor({std::ssize(x)}, x), chip);
}

float dot(const Floats& x, const Floats& weights, float bias = 0) {
  return apply(fmt::format("linear(x = x, weight = tensor<fp16, [1, {}]>([[{:#}]]), bias = "
                           "tensor<fp16, [1]>([{:#}]))",
                           x.size(), fmt::join(weights, ", "), bias),
               x, Chip::m1, 1)[0];
}

TEST(Simulator, ElementwiseOpsReadInfinityAsANumberAndRoundTiesAway) {
  EXPECT_EQ(apply("add(x = x, y = fp16(1))", {2048, NAN, -1}), (Floats{2050, inf, 0}));
  EXPECT_EQ(apply("sub(x = x, y = x)", {inf}), Floats{0});
  EXPECT_EQ(apply("mul(x = x, y = fp16(0.25))", {inf, 0x1p-23}), (Floats{16384, 0x1p-24}));
  // 2047 / 4096 of the least subnormal number is rounded up to a tie first.
  const std::string_view nearTie = "mul(x = x, y = fp16(0x1.004p-12))";
  EXPECT_EQ(apply(nearTie, {0x1.ff8p-14}, Chip::m1), Floats{0});
  EXPECT_EQ(apply(nearTie, {0x1.ff8p-14}, Chip::m2), Floats{0x1p-24});
}

TEST(Simulator, SumsCountStepsAndStickAtTheCeiling) {
  EXPECT_EQ(dot({0x1.8p-8}, {0x1p-8}), 0x1p-15);
  EXPECT_EQ(dot({0x1.fp-9}, {0x1.fp-8}), 0);
  EXPECT_EQ(dot({200, 200, 200}, {100, 100, -100}), inf);
  EXPECT_EQ(dot({200, 200, 200}, {100, -100, 100}), 20000);
  EXPECT_EQ(dot({200, 200}, {100, -100}, 16000), inf);
  EXPECT_EQ(dot({32752, 8}, {1, 1}), 32768);
}

TEST(Simulator, ActivationsComeFromTables) {
  EXPECT_EQ(apply("gelu(x = x)", {0, -5, 100}), (Floats{-0.0007538795471191406, 0, 100}));
  EXPECT_EQ(apply("sigmoid(x = x)", {-9.9375, 0, NAN}), (Floats{0, 0.5, 1}));
  EXPECT_EQ(apply("log(x = x)", {0, -1, 1}), (Floats{-45440, 0, 0}));
  EXPECT_EQ(apply("sqrt(x = x)", {-1, 4, 0.25}), (Floats{0, 2, 0.5}));
  EXPECT_EQ(apply("inverse(x = x, epsilon = fp16(0))", {-0.0, -4}), (Floats{inf, -0.25}));
  EXPECT_EQ(apply("softplus(x = x)", {inf}), Floats{0});
  EXPECT_EQ(apply("mul(x = x, y = s)", {0}, Chip::m4, 1, "tensor<fp16, [1]> s = sigmoid(x = x);"),
            apply("silu(x = x)", {0}));
}

TEST(Simulator, SlicesInsideTheLastAxisOverflowOnTheOldestChips) {
  const std::string_view slice =
      "slice_by_size(x = x, begin = tensor<int32, [1]>([1]), size = tensor<int32, [1]>([2]))";
  EXPECT_EQ(apply(slice, {0, 4094, -4096}, Chip::m2, 2), (Floats{4094, -inf}));
  EXPECT_EQ(apply(slice, {0, 4094, -4096}, Chip::m3, 2), (Floats{4094, -4096}));
}

TEST(Simulator, IntegerCodesAreSummedBeforeTheyAreScaled) {
  const std::string_view weight = R"(tensor<fp16, [1, 2]> w = constexpr_blockwise_shift_scale(
      data = tensor<int8, [1, 2]>([[100, 100]]), scale = tensor<fp16, [1, 1]>([[0.125]]));)";
  const std::string_view layer = "linear(x = x, weight = w)";
  EXPECT_EQ(apply(layer, {200, 200}, Chip::m1, 1, weight), Floats{5000});
  EXPECT_EQ(apply(layer, {200, 200}, Chip::m5, 1, weight), Floats{inf});
  const std::string codes = std::string(weight) + R"(
      tensor<int8, [2]> q = quantize(input = x, scale = fp16(16), output_dtype = string("int8"));
      tensor<fp16, [2]> d = dequantize(input = q, scale = fp16(16));)";
  EXPECT_EQ(apply("linear(x = d, weight = w)", {1592, 1592}, Chip::m6, 1, codes), Floats{40000});
}

TEST(Simulator, ProductsOfEveryShapeAreExactOnSmallWholeNumbers) {
  const std::string weights = R"(
      tensor<fp16, [4, 2, 2, 3]> w = slice_by_size(x = x, begin = tensor<int32, [4]>([0, 0, 0, 0]), size = tensor<int32, [4]>([4, 2, 2, 3]));
      tensor<fp16, [4, 6, 5, 4]> e = transpose(x = x, perm = tensor<int32, [4]>([0, 3, 2, 1]));
      tensor<fp16, [6]> v = const()[val = tensor<fp16, [6]>([1, 2, 3, 4, 5, 6])];)";
  for (
      const std::string_view statement :
      {R"(tensor<fp16, [4, 4, 3, 4]> y = conv(x = x, weight = w, groups = int32(2), strides = tensor<int32, [2]>([2, 1]), pad_type = string("custom"), pad = tensor<int32, [4]>([1, 0, 0, 0]));)",
       R"(tensor<fp16, [4, 2, 9, 8]> y = conv_transpose(x = x, weight = tensor<fp16, [4, 1, 1, 2]>([[[[1, 2]]], [[[3, 4]]], [[[5, 6]]], [[[7, 8]]]]), bias = tensor<fp16, [2]>([1, 2]), groups = int32(2), strides = tensor<int32, [2]>([2, 1]), dilations = tensor<int32, [2]>([1, 2]));)",
       "tensor<fp16, [4, 4, 6, 6]> y = matmul(x = x, y = x, transpose_x = bool(true));",
       "tensor<fp16, [4, 4, 5]> y = matmul(x = x, y = v);",
       R"(tensor<fp16, [4, 4, 5, 4]> y = einsum(values = (x, e), equation = string("nchw,nwhu->nchu"));)"}) {
    const Program program =
        programOf("tensor<fp16, [4, 4, 5, 6]> x", weights + std::string(statement));
    const Tensor x = test::seededTensor(int32, {4, 4, 5, 6}, 1);
    EXPECT_EQ(simulated(program, x, Chip::m4),
              Model(program, {.device = Device::cpu}).run({{"x", x}}).at("y").values<float>())
        << statement;
  }
}

TEST(Simulator, SaysWhatItAssumesAndWhereThatMayMatter) {
  const Model norm(programOf("tensor<fp16, [2]> x", "tensor<fp16, [2]> y = layer_norm(x = x);"),
                   {.device = Device::sim, .target = Chip::m4});
  EXPECT_EQ(norm.deviceDescription(),
            "sim (milane's simulator of h16, in which layer_norm is assumed)");
  std::vector<std::string> codes;
  const auto note = [&](const Diagnostic& warning) { codes.push_back(warning.code); };
  norm.run({{"x", Tensor({2}, Floats{255, -255})}}, note);
  EXPECT_TRUE(codes.empty());
  norm.run({{"x", Tensor({2}, Floats{300, -300})}}, note);
  EXPECT_EQ(codes, std::vector<std::string>{"inner-overflow"});
}

TEST(Simulator, LeavesFp32Alone) {
  const Program program = programOf("tensor<fp32, [1]> x", "tensor<fp32, [1]> y = gelu(x = x);");
  EXPECT_EQ(simulated(program, Tensor({1}, Floats{0}), Chip::m1), Floats{0});
}

}  // namespace
}  // namespace milane
