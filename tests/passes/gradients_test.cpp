// Every gradient rule, against finite differences in fp32 and again compiled to fp16.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "harness/checks.h"
#include "ir/eval/known_values.h"
#include "milane/ops.h"
#include "milane/training.h"
#include "passes/gradients/differentiate.h"

namespace milane {
namespace {

using Operands = const std::vector<Value>&;

struct RuleCase {
  std::string op;
  std::vector<Shape> shapes;
  std::function<Value(Operands)> build;
};

Tensor floatsOf(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }
Tensor flagsOf(const std::vector<bool>& values) { return {{std::ssize(values)}, values}; }
Value positive(const Value& x) { return abs(x) + 0.5; }

Value applyOp(const std::string& name, const NamedArguments& arguments, const Value& any) {
  return any.graph().op(name, arguments).front();
}

void addElementwiseCases(std::vector<RuleCase>& cases) {
  const auto unary = [&](std::initializer_list<std::string> names, Value (*domain)(const Value&)) {
    for (const std::string& name : names) {
      cases.push_back(
          {name, {{3, 8}}, [=](Operands v) { return applyOp(name, {{"x", domain(v[0])}}, v[0]); }});
    }
  };
  unary({"identity", "abs",  "square", "exp",     "exp2",     "erf",     "sin",   "cos",
         "atan",     "sinh", "cosh",   "tanh",    "ceil",     "floor",   "round", "sign",
         "relu",     "silu", "gelu",   "sigmoid", "softplus", "softsign"},
        [](const Value& x) { return x; });
  unary({"sqrt", "rsqrt", "inverse", "log"}, positive);
  unary({"tan", "asin", "acos", "atanh"}, [](const Value& x) { return x * 0.375; });
  unary({"relu6"}, [](const Value& x) { return x * 4 + 2; });

  for (const std::string name : {"leaky_relu", "elu", "thresholded_relu", "threshold"}) {
    cases.push_back({name, {{3, 8}}, [=](Operands v) {
                       return applyOp(name, {{"x", v[0]}, {"alpha", 0.25}}, v[0]);
                     }});
  }
  for (const std::string name :
       {"linear_activation", "clamped_relu", "scaled_tanh", "sigmoid_hard", "clip"}) {
    cases.push_back({name, {{3, 8}}, [=](Operands v) {
                       return applyOp(name, {{"x", v[0]}, {"alpha", 0.5}, {"beta", 0.75}}, v[0]);
                     }});
  }
  for (const std::string name : {"add", "sub", "mul", "maximum", "minimum"}) {
    for (const auto& shapes : {std::vector<Shape>{{2, 1, 4}, {3, 1}}, {{}, {2, 3}}, {{4}, {4}}}) {
      cases.push_back({name, shapes, [=](Operands v) {
                         return applyOp(name, {{"x", v[0]}, {"y", v[1]}}, v[0]);
                       }});
    }
  }
  for (const std::string name : {"floor_div", "mod"}) {
    cases.push_back({name, {{5}, {1}}, [=](Operands v) {
                       const Value x = v[0] * 0.125 + floatsOf({3, -3, 5, 1, -1});
                       return applyOp(name, {{"x", x}, {"y", v[1] * 0.0625 + 2}}, x);
                     }});
  }
  for (const char* mode : {"TANH_APPROXIMATION", "SIGMOID_APPROXIMATION", "EXACT"}) {
    cases.push_back({"gelu", {{32}}, [=](Operands v) { return gelu(v[0] * 4, {.mode = mode}); }});
  }
  const std::vector<RuleCase> others{
      {"mul", {{5}}, [](Operands v) { return v[0] * v[0] * v[0]; }},
      {"real_div", {{2, 1}, {3}}, [](Operands v) { return v[0] / positive(v[1]); }},
      {"pow", {{2, 3}, {3}}, [](Operands v) { return pow(positive(v[0]), v[1]); }},
      {"pow", {{6}}, [](Operands v) { return pow(v[0], 3); }},
      {"select", {{2, 4}, {4}}, [](Operands v) { return select(v[0] > 0, v[0], v[1]); }},
      {"cast", {{6}}, [](Operands v) { return cast(cast(v[0], fp16), fp32); }},
      {"log", {{6}}, [](Operands v) { return log(abs(v[0]), {.epsilon = 0.5}); }},
      {"fill_like", {{4}}, [](Operands v) { return fill_like(v[0], {.value = 2.0}) * v[0]; }},
      {"softmax", {{2, 3, 4}}, [](Operands v) { return softmax(v[0], {.axis = 1}); }},
      {"prelu", {{2, 3, 2, 2}, {3}}, [](Operands v) { return prelu(v[0], v[1]); }},
      {"softplus_parametric",
       {{2, 3, 2}, {3}, {3}},
       [](Operands v) { return softplus_parametric(v[0], v[1], v[2]); }},
  };
  cases.insert(cases.end(), others.begin(), others.end());
}

void addReductionCases(std::vector<RuleCase>& cases) {
  for (const std::string name :
       {"reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_prod", "reduce_sum_square",
        "reduce_l1_norm", "reduce_l2_norm", "reduce_log_sum", "reduce_log_sum_exp"}) {
    for (const Shape& axes : {Shape{1}, Shape{-1, 0}, Shape{0, 1, 2}}) {
      cases.push_back({name, {{2, 3, 2}}, [=](Operands v) {
                         const Value x = name == "reduce_log_sum" ? positive(v[0]) : v[0];
                         return applyOp(
                             name, {{"x", x}, {"axes", axes}, {"keep_dims", axes.size() == 2}}, x);
                       }});
    }
  }
  for (const int flags : {0, 1, 2, 3}) {
    cases.push_back({"cumsum", {{2, 4}}, [=](Operands v) {
                       return cumsum(
                           v[0], {.axis = -1, .exclusive = flags % 2 == 1, .reverse = flags > 1});
                     }});
  }
  const std::vector<RuleCase> norms{
      {"layer_norm", {{3, 6}}, [](Operands v) { return layer_norm(v[0], {.axes = {-1}}); }},
      {"layer_norm",
       {{2, 3, 4}, {2, 4}, {2, 4}},
       [](Operands v) {
         return layer_norm(v[0], {.axes = {2, 0}, .gamma = v[1], .beta = v[2], .epsilon = 0.5});
       }},
      {"instance_norm",
       {{2, 2, 2, 3}, {2}, {2}},
       [](Operands v) { return instance_norm(v[0], {.gamma = v[1], .beta = v[2]}); }},
      {"batch_norm",
       {{2, 3, 2}, {3}, {3}, {3}, {3}},
       [](Operands v) {
         return batch_norm(v[0], v[1], abs(v[2]), {.gamma = v[3], .beta = v[4], .epsilon = 0.5});
       }},
      {"l2_norm", {{2, 2, 1, 3}}, [](Operands v) { return l2_norm(v[0], {.epsilon = 0.5}); }},
  };
  cases.insert(cases.end(), norms.begin(), norms.end());
}

void addProductCases(std::vector<RuleCase>& cases) {
  for (const int flags : {0, 1, 2, 3}) {
    const bool flipsX = flags % 2 == 1;
    const bool flipsY = flags > 1;
    const auto matrices = [](Shape batch, std::int64_t rows, std::int64_t columns, bool flips) {
      batch.insert(batch.end(), {flips ? columns : rows, flips ? rows : columns});
      return batch;
    };
    const auto product = [=](Operands v) {
      return matmul(v[0], v[1], {.transpose_x = flipsX, .transpose_y = flipsY});
    };
    for (const auto& [x, y] : {std::pair<Shape, Shape>{{2, 1}, {3}}, {{2}, {}}, {{}, {2}}}) {
      cases.push_back({"matmul", {matrices(x, 2, 3, flipsX), matrices(y, 3, 4, flipsY)}, product});
    }
    cases.push_back({"matmul", {{3, 3}, {1, 3, 3}}, product});
    cases.push_back({"matmul", {{3}, matrices({2}, 3, 4, flipsY)}, product});
    cases.push_back({"matmul", {matrices({2}, 4, 3, flipsX), {3}}, product});
  }
  const Shape queries{2, 3, 4};
  const Shape keys{2, 5, 4};
  const Shape values{2, 5, 2};
  const std::vector<RuleCase> others{
      {"matmul", {{3}, {3}}, [](Operands v) { return matmul(v[0], v[1]); }},
      {"linear",
       {{2, 3, 4}, {5, 4}, {5}},
       [](Operands v) { return linear(v[0], v[1], {.bias = v[2]}); }},
      {"linear", {{4}, {4, 4}}, [](Operands v) { return linear(v[0], v[1]); }},
      {"einsum",
       {{1, 2, 3, 4}, {2, 4, 3, 2}},
       [](Operands v) { return einsum(v, "nchw,nwhu->nchu"); }},
      {"scaled_dot_product_attention",
       {queries, keys, values, {3, 5}},
       [](Operands v) {
         return scaled_dot_product_attention(v[0], v[1], v[2], {.attn_mask = v[3]});
       }},
      {"scaled_dot_product_attention",
       {queries, keys, values},
       [](Operands v) {
         return scaled_dot_product_attention(
             v[0], v[1], v[2], {.attn_mask = flagsOf({true, false, true, true, false})});
       }},
  };
  cases.insert(cases.end(), others.begin(), others.end());
}

void addWindowCases(std::vector<RuleCase>& cases) {
  const std::vector<RuleCase> windows{
      {"conv",
       {{2, 2, 4, 4}, {3, 2, 3, 3}, {3}},
       [](Operands v) { return conv(v[0], v[1], {.bias = v[2], .pad_type = "same"}); }},
      {"conv",
       {{2, 4, 5, 6}, {6, 2, 2, 3}},
       [](Operands v) {
         return conv(v[0], v[1],
                     {.strides = {2, 3},
                      .pad_type = "custom",
                      .pad = {1, 0, 2, 3},
                      .dilations = {2, 1},
                      .groups = 2});
       }},
      {"conv",
       {{1, 3, 8}, {3, 1, 2}},
       [](Operands v) { return conv(v[0], v[1], {.strides = {4}, .groups = 3}); }},
      {"conv",
       {{1, 1, 3, 3, 4}, {2, 1, 2, 2, 2}},
       [](Operands v) {
         return conv(v[0], v[1], {.strides = {1, 2, 1}, .pad_type = "same_lower"});
       }},
      {"conv", {{2, 3, 1, 4}, {3, 3, 1, 1}}, [](Operands v) { return conv(v[0], v[1]); }},
      {"conv",
       {{2, 1, 5}},
       [](Operands v) { return conv(v[0], floatsOf({1, -2, 0.5, 3}).reshaped({2, 1, 2})); }},
      {"conv_transpose",
       {{2, 4, 2, 3}, {4, 3, 3, 2}, {6}},
       [](Operands v) {
         return conv_transpose(v[0], v[1],
                               {.bias = v[2],
                                .pad = {1, 1, 0, 1},
                                .output_shape = {2, 6, 4, 8},
                                .pad_type = "custom",
                                .strides = {2, 3},
                                .dilations = {1, 2},
                                .groups = 2});
       }},
      {"conv_transpose",
       {{1, 2, 3}, {2, 2, 3}},
       [](Operands v) { return conv_transpose(v[0], v[1], {.pad_type = "same", .strides = {2}}); }},
      {"avg_pool",
       {{1, 2, 4, 5}},
       [](Operands v) {
         return avg_pool(v[0], {3, 2}, "same", {.exclude_padding_from_average = true});
       }},
      {"l2_pool", {{1, 1, 7}}, [](Operands v) { return l2_pool(v[0], {3}, "same"); }},
  };
  cases.insert(cases.end(), windows.begin(), windows.end());
  for (const std::string name : {"max_pool", "avg_pool", "l2_pool"}) {
    for (const bool keepsPartial : {false, true}) {
      cases.push_back({name, {{2, 1, 6, 5}}, [=](Operands v) {
                         return applyOp(name,
                                        {{"x", v[0]},
                                         {"kernel_sizes", {3, 2}},
                                         {"strides", {2, 2}},
                                         {"pad_type", "custom"},
                                         {"pad", {1, 1, 0, 0}},
                                         {"ceil_mode", keepsPartial}},
                                        v[0]);
                       }});
    }
  }
}

void addMovementCases(std::vector<RuleCase>& cases) {
  const Tensor indices({2, 3}, std::vector<int>{2, 0, 2, 1, 1, 3});
  const std::vector<RuleCase> moves{
      {"reshape", {{2, 6}}, [](Operands v) { return reshape(v[0], {3, -1}); }},
      {"reshape_like",
       {{2, 6}, {4, 3}},
       [](Operands v) { return reshape_like(v[0], v[1], 0, 2, false); }},
      {"flatten2d", {{2, 3, 2}}, [](Operands v) { return flatten2d(v[0]); }},
      {"expand_dims", {{2, 3}}, [](Operands v) { return expand_dims(v[0], {1}); }},
      {"squeeze", {{2, 1, 3}}, [](Operands v) { return squeeze(v[0]); }},
      {"transpose", {{3, 3, 3}}, [](Operands v) { return transpose(v[0], {1, -1, 0}); }},
      {"reverse", {{2, 3, 2}}, [](Operands v) { return reverse(v[0], {.axes = {0, 1}}); }},
      {"band_part", {{4, 4}}, [](Operands v) { return band_part(v[0], {.lower = 1, .upper = 0}); }},
      {"slice_by_index",
       {{3, 7, 6}},
       [](Operands v) {
         return slice_by_index(
             v[0], {-1, 1, 5}, {0, 7, 0},
             {.stride = {1, 2, -3}, .squeeze_mask = flagsOf({true, false, false})});
       }},
      {"slice_by_index",
       {{5, 2}},
       [](Operands v) { return slice_by_index(v[0], {1, 0}, {5, 2}, {.stride = {3, 1}}); }},
      {"slice_by_size", {{4, 5}}, [](Operands v) { return slice_by_size(v[0], {1, 2}, {2, -1}); }},
      {"slice_update",
       {{4, 5}, {2, 2}},
       [](Operands v) { return slice_update(v[0], v[1], {1, 4}, {3, 0}, {.stride = {1, -2}}); }},
      {"split",
       {{2, 6}},
       [](Operands v) {
         const auto parts = split(v[0], -1, {.split_sizes = {1, 2, 3}});
         return parts[0] * parts[2];
       }},
      {"concat", {{2, 1}, {2, 3}}, [](Operands v) { return concat({v[0], v[1], v[0]}, -1); }},
      {"concat", {{2, 3}, {2, 3}}, [](Operands v) { return concat(v, 0, {.interleave = true}); }},
      {"concat", {{}, {}}, [](Operands v) { return concat(v, 0); }},
      {"stack", {{2, 3}, {2, 3}, {2, 3}}, [](Operands v) { return stack(v, -2); }},
      {"tile", {{2, 1, 3}}, [](Operands v) { return tile(v[0], {2, 3, 2}); }},
      {"gather", {{4, 3}}, [=](Operands v) { return gather(v[0], indices); }},
      {"gather", {{2, 4, 2}}, [=](Operands v) { return gather(v[0], indices, {.axis = -2}); }},
      {"gather",
       {{2, 2, 4, 2}},
       [=](Operands v) { return gather(v[0], indices, {.axis = 2, .batch_dims = 1}); }},
      {"gather_along_axis",
       {{2, 4}},
       [=](Operands v) { return gather_along_axis(v[0], indices, {.axis = 1}); }},
      {"upsample_nearest_neighbor",
       {{1, 2, 3, 4}},
       [](Operands v) {
         return upsample_nearest_neighbor(v[0],
                                          {.scale_factor_height = 2.0, .scale_factor_width = 1.75});
       }},
      {"depth_to_space", {{1, 8, 1, 2}}, [](Operands v) { return depth_to_space(v[0], 2); }},
      {"space_to_depth", {{1, 2, 2, 4}}, [](Operands v) { return space_to_depth(v[0], 2); }},
      {"pixel_shuffle", {{1, 8, 1, 2}}, [](Operands v) { return pixel_shuffle(v[0], 2); }},
      {"pixel_unshuffle",
       {{1, 2, 2, 4}},
       [](Operands v) { return pixel_unshuffle(v[0], Tensor({}, std::vector<std::uint32_t>{2})); }},
  };
  cases.insert(cases.end(), moves.begin(), moves.end());
  for (const char* mode : {"constant", "reflect", "replicate"}) {
    cases.push_back(
        {"pad", {{2, 3, 4}}, [=](Operands v) { return pad(v[0], {1, 5, 2, 0}, {.mode = mode}); }});
  }
}

const std::vector<RuleCase>& ruleCases() {
  static const std::vector<RuleCase> all = [] {
    std::vector<RuleCase> cases;
    addElementwiseCases(cases);
    addReductionCases(cases);
    addProductCases(cases);
    addWindowCases(cases);
    addMovementCases(cases);
    return cases;
  }();
  return all;
}

/// Odd multiples of 1/128 between -2 and 2, of which 256 in a row differ. A nudge of 1/256 then
/// crosses no corner and makes no tie, and fp16 holds them exactly.
class SpacedNumbers {
 public:
  SpacedNumbers() : order_(256) {
    std::iota(order_.begin(), order_.end(), 0);
    std::mt19937 generator(3);
    for (std::size_t i = 1; i < order_.size(); ++i) std::swap(order_[i], order_[generator() % i]);
  }

  Tensor next(const Shape& shape) {
    std::vector<float> values(ir::elementCount(shape));
    for (float& value : values) value = static_cast<float>(2 * order_[count_++ % 256] - 255) / 128;
    return {shape, values};
  }

 private:
  std::vector<int> order_;
  std::size_t count_ = 0;
};

/// The case's result as the output "y", and the loss `sum(y * factors)`.
struct RuleModel {
  explicit RuleModel(const RuleCase& of) {
    SpacedNumbers numbers;
    for (const Shape& shape : of.shapes) {
      const std::string name = "p" + std::to_string(parameters.size());
      weights[name] = numbers.next(shape);
      parameters.push_back(graph.parameter(name, weights[name]));
    }
    const Value y = of.build(parameters);
    graph.output("y", y);
    factors = numbers.next(y.shape());
    loss = y.shape().empty() ? y * factors : reduce_sum(y * factors);
  }

  Tensors run() const { return Model(graph, {.device = Device::cpu}).run({}); }

  double lossWith(const std::string& name, std::int64_t index, float nudge) const {
    Tensors nudged = weights;
    std::vector<float> values = weights.at(name).values<float>();
    values[index] += nudge;
    nudged[name] = Tensor(weights.at(name).shape(), values);
    const Model model(bake(graph, nudged), {.device = Device::cpu});
    const std::vector<double> y = model.run({}).at("y").values<double>();
    return std::inner_product(y.begin(), y.end(), factors.values<double>().begin(), 0.0);
  }

  /// Adds them to the graph.
  Tensors gradients() {
    const std::vector<Value> values = grad(loss, parameters);
    for (std::size_t i = 0; i < values.size(); ++i)
      graph.output("p" + std::to_string(i), values[i]);
    Tensors outputs = run();
    outputs.erase("y");
    return outputs;
  }

  Graph graph;
  Tensors weights;
  std::vector<Value> parameters;
  Tensor factors;
  Value loss;
};

double largestMagnitude(const Tensor& tensor) {
  double largest = 0;
  for (const double value : tensor.values<double>()) largest = std::max(largest, std::abs(value));
  return largest;
}

class GradientRule : public testing::TestWithParam<std::string_view> {
 protected:
  static void forEachCase(const std::function<void(const RuleCase&)>& check) {
    int count = 0;
    for (const RuleCase& each : ruleCases()) {
      if (each.op != GetParam()) continue;
      SCOPED_TRACE("case " + std::to_string(++count));
      check(each);
    }
    EXPECT_GT(count, 0) << "this rule has no case";
  }
};

TEST_P(GradientRule, AgreesWithFiniteDifferences) {
  std::set<std::string, std::less<>> reached;
  forEachCase([&](const RuleCase& each) {
    RuleModel model(each);
    const Program forward = model.graph;
    std::set<const ir::Value*> varying;
    for (const ir::Operation& op : forward.module().function().body) {
      bool varies = op.is(ir::Op::const_) && model.weights.contains(op.result()->name);
      for (const ir::Operand& operand : op.operands()) {
        if (!varying.contains(operand.value())) continue;
        varies = true;
        if (op.name() == each.op) reached.insert(operand.param);
      }
      for (const ir::Value& result : op.results()) {
        if (varies) varying.insert(&result);
      }
    }

    constexpr float nudge = 0x1p-8F;
    for (const auto& [name, gradient] : RuleModel(each).gradients()) {
      ASSERT_EQ(gradient.shape(), model.weights.at(name).shape());
      const std::vector<double> slopes = gradient.values<double>();
      const double tolerance = 1e-3 * (0.25 + largestMagnitude(gradient));
      for (std::int64_t i = 0; i < gradient.size(); ++i) {
        const double rise = model.lossWith(name, i, nudge) - model.lossWith(name, i, -nudge);
        ASSERT_NEAR(slopes[i], rise / (2 * nudge), tolerance) << name << "[" << i << "]";
      }
    }
  });
  const auto rules = passes::differentiableOps();
  ASSERT_EQ(rules.count(GetParam()), 1U);
  for (const std::string_view param : rules.find(GetParam())->second) {
    EXPECT_TRUE(reached.contains(param)) << "no case varies '" << param << "'";
  }
}

TEST_P(GradientRule, SurvivesCompilingWithEveryProductOnTheAne) {
  forEachCase([](const RuleCase& each) {
    RuleModel model(each);
    const Trainer trainer(model.loss, {.initialLossScale = 4,
                                       .compile = {.target = Chip::m1, .device = Device::cpu}});
    const Tensors compiled = trainer.gradients({});
    for (const auto& [name, gradient] : model.gradients()) {
      const std::vector<double> expected = gradient.values<double>();
      const std::vector<double> actual = compiled.at(name).values<double>();
      for (std::size_t i = 0; i < expected.size(); ++i) {
        ASSERT_NEAR(actual[i], expected[i], 1e-2 * (0.25 + largestMagnitude(gradient))) << name;
      }
    }
    for (const Step& step : trainer.model().steps()) {
      for (const ir::Operation& op : step.program.module().function().body) {
        const bool multiplies =
            op.is(ir::Op::matmul) || op.is(ir::Op::einsum) || op.operand("weight");
        EXPECT_TRUE(!multiplies || step.device == Device::ane) << op.name();
        EXPECT_TRUE(!op.operand("weight") || ir::isFixedBeforeRun(*op.operand("weight")));
      }
    }
  });
}

std::vector<std::string_view> opsWithRules() {
  std::vector<std::string_view> ops;
  for (const auto& rule : passes::differentiableOps()) ops.push_back(rule.first);
  return ops;
}

INSTANTIATE_TEST_SUITE_P(Each, GradientRule, testing::ValuesIn(opsWithRules()),
                         [](const auto& entry) { return std::string(entry.param); });

}  // namespace
}  // namespace milane
