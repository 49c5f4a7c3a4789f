// What the files under files/legalise cannot show: older chips, extreme inputs, and results too
// long to read.
#include <cmath>
#include <numeric>

#include "harness/checks.h"
#include "ir/eval/interpreter.h"
#include "ir/ports.h"
#include "ir/tensor/elements.h"
#include "milane/read.h"
#include "passes/ane/support.h"
#include "passes/pass_manager.h"

namespace milane::test {
namespace {

/// A function, as written and as legalised for the oldest chip.
class Legalised {
 public:
  Legalised(std::string_view inputs, std::string_view body, std::string_view outputs = "y") {
    const Program program = parse(fmt::format(
        "program(1.3) {{ func main<ios18>({}) {{ {} }} -> ({}); }}", inputs, body, outputs));
    before_ = passes::workingCopy(program);
    after_ = passes::workingCopy(program);
    static constexpr std::string_view names[] = {"legalise", "simplify"};
    passes::PassContext context{Chip::h13};
    passes::runPipeline({names}, *after_, context);
    passes::finish(*after_);
    for (const ir::Operation& op : after_->function().body) {
      EXPECT_TRUE(passes::isStoredConstant(&op) || passes::suitsAneInHalf(op, Chip::h13))
          << op.name();
    }
  }

  Tensors before(const Tensors& x) const { return ir::Interpreter(before_->function()).run(x); }
  Tensors after(const Tensors& x) const { return ir::Interpreter(after_->function()).run(x); }

  bool has(std::string_view opName) const {
    const ir::Block& body = after_->function().body;
    return std::any_of(body.begin(), body.end(),
                       [&](const auto& op) { return op.name() == opName; });
  }

  testing::AssertionResult keepsNumbers(double tolerance) const {
    const Tensors inputs = seededInputs(ir::inputPorts(before_->function()));
    return areClose(after(inputs), before(inputs), tolerance);
  }

 private:
  std::unique_ptr<ir::Module> before_, after_;
};

Tensor halves(const Shape& shape, const std::vector<float>& values) {
  return Tensor(shape, values).to(fp16);
}

/// The largest error of `call` over every fp16 `x`, as a share of the result or of `leastScale`.
/// Infinite if a NaN or an infinity of the result is not reproduced.
double worstError(std::string_view call, double leastScale) {
  const Legalised function("tensor<fp16, [256, 256]> x",
                           fmt::format("tensor<fp16, [256, 256]> y = {};", call));
  ir::RawBuffer everyHalf(fp16, {256, 256});
  auto* bits = reinterpret_cast<std::uint16_t*>(everyHalf.bytes());
  for (int i = 0; i < 1 << 16; ++i) bits[i] = i;
  const Tensors inputs{{"x", everyHalf.finish()}};
  const std::vector<double> expected = function.before(inputs).at("y").values<double>();
  const std::vector<double> actual = function.after(inputs).at("y").values<double>();
  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
    const double error =
        std::abs(actual[i] - expected[i]) / std::max(std::abs(expected[i]), leastScale);
    worst = std::max<double>(worst, std::isnan(error) ? INFINITY : error);
  }
  return worst;
}

TEST(Legalise, FunctionsAreAccurateForEveryHalf) {
  constexpr double leastNormal = 0x1p-14;
  EXPECT_LE(worstError("sin(x = x)", 1), 1e-3);
  EXPECT_LE(worstError("cos(x = x)", 1), 1.2e-3);
  EXPECT_LE(worstError("tan(x = x)", leastNormal), 3e-3);
  EXPECT_LE(worstError("asin(x = x)", leastNormal), 1.1e-3);
  EXPECT_LE(worstError("acos(x = x)", leastNormal), 1.3e-3);
  EXPECT_LE(worstError("sinh(x = x)", leastNormal), 2e-3);
  EXPECT_LE(worstError("cosh(x = x)", leastNormal), 2e-3);
  EXPECT_LE(worstError("atanh(x = x)", leastNormal), 1.4e-3);
  EXPECT_LE(worstError("softplus(x = x)", leastNormal), 2e-3);
  for (int divisor = 1; divisor <= 32; divisor *= 2) {
    EXPECT_EQ(worstError(fmt::format("mod(x = x, y = fp16({}))", divisor), leastNormal), 0);
  }
}

TEST(Legalise, RmsNormTakesHugeAndTinyRows) {
  const std::vector<float> rows{400,   -300,  0, 0, 60000, 1, -60000, 9,
                                1e-4F, 2e-4F, 0, 0, 0,     0, 0,      0};
  const Tensor x = halves({4, 4}, rows);
  std::vector<float> expected = x.values<float>();
  for (auto row = expected.begin(); row != expected.end(); row += 4) {
    const double mean = std::inner_product(row, row + 4, row, 0.0) / 4;
    std::for_each(row, row + 4, [&](float& v) { v /= std::sqrt(mean + 0x1p-24); });
  }
  for (const char* square : {"mul(x = x, y = x)", "square(x = x)", "pow(x = x, y = fp16(2))"}) {
    for (const auto& [root, scaling] : {std::pair{"rsqrt(x = s, epsilon = fp16(0))", "mul"},
                                        {"pow(x = s, y = fp16(-0.5))", "mul"},
                                        {"sqrt(x = s)", "real_div"}}) {
      const Legalised norm("tensor<fp16, [4, 4]> x", fmt::format(R"(
          tensor<fp16, [4, 4]> q = {};
          tensor<fp16, [4, 1]> m = reduce_mean(x = q, axes = tensor<int32, [1]>([1]),
                                               keep_dims = bool(true));
          tensor<fp16, [4, 1]> s = add(x = m, y = fp16(0x1p-24));
          tensor<fp16, [4, 1]> r = {};
          tensor<fp16, [4, 4]> y = {}(x = x, y = r);)",
                                                                 square, root, scaling));
      EXPECT_TRUE(isClose(norm.after({{"x", x}}).at("y"), halves({4, 4}, expected), 2e-3))
          << square << ", " << root;
    }
  }
}

TEST(Legalise, LogSumExpTakesHugeAndInfiniteRows) {
  const Legalised sum(
      "tensor<fp16, [4, 2]> x",
      "tensor<fp16, [4]> y = reduce_log_sum_exp(x = x, axes = tensor<int32, [1]>([1]));");
  const Tensor x = halves({4, 2}, {20, 20, 60000, -60000, -INFINITY, -INFINITY, INFINITY, 1});
  EXPECT_TRUE(isClose(sum.after({{"x", x}}).at("y"),
                      halves({4}, {20.693F, 60000, -INFINITY, INFINITY}), 1e-3));
}

TEST(Legalise, CopiesBordersForTheOldestChip) {
  for (const char* mode : {"reflect", "replicate"}) {
    const Legalised pad("tensor<fp16, [1, 3, 4]> x", fmt::format(R"(
        tensor<fp16, [1, 6, 14]> y = pad(x = x, pad = tensor<int32, [4]>([1, 2, 3, 7]),
                                         mode = string("{}"));)",
                                                                 mode));
    EXPECT_FALSE(pad.has("pad"));
    EXPECT_TRUE(pad.keepsNumbers(0)) << mode;
  }
}

/// An argument with seeded values, as a vector if `columns` is 0.
std::string weight(std::string_view param, int64_t rows, int64_t columns = 0) {
  const Shape shape = columns == 0 ? Shape{rows} : Shape{rows, columns};
  const std::size_t seed = std::accumulate(param.begin(), param.end(), std::size_t{0});
  const std::vector<float> values = seededTensor(fp32, shape, seed).values<float>();
  std::string text;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const bool opens = columns > 0 && i % columns == 0;
    const bool closes = columns > 0 && (i + 1) % columns == 0;
    text +=
        fmt::format("{}{}{}{}", i > 0 ? ", " : "", opens ? "[" : "", values[i], closes ? "]" : "");
  }
  return fmt::format("{} = tensor<fp32, {}>([{}]), ", param, ir::shapeText(shape), text);
}

TEST(Legalise, UnrollsEveryKindOfLstm) {
  std::string weights;
  for (const std::string side : {"", "_back"}) {
    weights += weight("weight_ih" + side, 8, 3) + weight("weight_hh" + side, 8, 2) +
               weight("bias" + side, 8) + weight("peephole" + side, 6);
  }
  for (const std::string_view direction : {"forward", "reverse", "bidirectional"}) {
    for (const std::string_view options :
         {"output_sequence = bool(true)", "clip = fp32(0.25)", "clip = fp32(0)",
          R"(recurrent_activation = string("hard_sigmoid"), cell_activation = string("relu"))",
          R"(cell_activation = string("linear"), activation = string("scaled_tanh"))"}) {
      const int width = direction == "bidirectional" ? 4 : 2;
      const Legalised layer(
          fmt::format(
              "tensor<fp32, [3, 2, 3]> x, tensor<fp32, [2, {0}]> h, tensor<fp32, [2, {0}]> c",
              width),
          fmt::format(R"(tensor<fp32, [{0}, 2, {1}]> y, tensor<fp32, [2, {1}]> a,
              tensor<fp32, [2, {1}]> b = lstm(x = x, initial_h = h, initial_c = c, {2}
                                              direction = string("{3}"), {4});)",
                      options.starts_with("output") ? 3 : 1, width, weights, direction, options),
          "y, a, b");
      EXPECT_TRUE(layer.keepsNumbers(1e-5)) << direction << ", " << options;
    }
  }
}

TEST(Legalise, UnrollsEveryKindOfGru) {
  const std::string weights = weight("weight_ih", 6, 3) + weight("weight_hh", 6, 2) +
                              weight("bias", 6) + weight("input_bias", 6);
  for (const char* direction : {"forward", "reverse"}) {
    for (const bool resetsAfter : {false, true}) {
      const Legalised layer("tensor<fp32, [3, 2, 3]> x, tensor<fp32, [2, 2]> h",
                            fmt::format(R"(
          tensor<fp32, [3, 2, 2]> y, tensor<fp32, [2, 2]> a = gru(x = x, initial_h = h, {}
              direction = string("{}"), reset_after = bool({}), output_sequence = bool(true));)",
                                        weights, direction, resetsAfter),
                            "y, a");
      EXPECT_TRUE(layer.keepsNumbers(1e-5)) << direction << ", " << resetsAfter;
    }
  }
}

}  // namespace
}  // namespace milane::test
