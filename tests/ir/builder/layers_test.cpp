#include "milane/layers.h"

#include <cmath>
#include <set>

#include "harness/checks.h"
#include "harness/plain_layers.h"
#include "harness/scratch.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

Tensor outputOf(const Graph& g, const Tensors& inputs) {
  return Model(g, {.device = Device::cpu}).run(inputs).at("y");
}

TEST(Layers, RunAnMlpFromAWeightFileOfMixedTypes) {
  const Tensor norm = seededTensor(fp32, {768}, 1).to(DType::bf16);
  const auto small = [](const Shape& shape, std::uint32_t seed) {
    std::vector<float> values = seededTensor(fp32, shape, seed).values<float>();
    for (float& value : values) value /= 8;
    return Tensor(shape, values);
  };
  const Tensor gate = small({32, 768}, 2), up = small({32, 768}, 3).to(fp16);
  const Tensor down = small({768, 32}, 4), input = seededTensor(fp16, {1, 128, 768}, 5);
  const Scratch scratch;
  saveSafetensors({{"layers.0.mlp.norm", norm},
                   {"layers.0.mlp.gate", gate},
                   {"layers.0.mlp.up", up},
                   {"layers.0.mlp.down", down}},
                  scratch / "model.safetensors");
  const std::filesystem::path folder = std::filesystem::current_path();
  current_path(scratch.path());

  milane::Graph g;
  auto w = milane::Weights::open("model.safetensors").scope("layers.0.mlp");
  auto x = g.input("x", milane::fp16, {1, 128, 768});
  auto h = rms_norm(x, w["norm"], {.epsilon = 1e-5});
  g.output("y", x + linear(silu(linear(h, w["gate"])) * linear(h, w["up"]), w["down"]));

  auto model = milane::compile(g, {.target = milane::Chip::m4});
  auto y = model.run({{"x", input}}).at("y");

  current_path(folder);
  ASSERT_EQ(model.steps().size(), 1);
  EXPECT_EQ(model.steps()[0].device, Device::ane);
  Rows expected = someOf(rowsOf(input), 126, 2);
  for (Row& row : expected) {
    double squares = 0;
    for (const double each : row) squares += each * each;
    Row normed = norm.values<double>();
    for (int i = 0; i < 768; ++i) normed[i] *= row[i] / std::sqrt(squares / 768 + 1e-5);
    Row hidden = projected(normed, up);
    const Row open = projected(normed, gate);
    for (int i = 0; i < 32; ++i) hidden[i] *= open[i] / (1 + std::exp(-open[i]));
    const Row added = projected(hidden, down);
    for (int i = 0; i < 768; ++i) row[i] += added[i];
  }
  EXPECT_TRUE(isClose(batchOf(someOf(rowsOf(y), 126, 2)), batchOf(expected), 5e-3));
}

TEST(Layers, NormaliseAndGateWithConstantOrTrainedWeights) {
  const Tensor one({1, 2}, std::vector<float>{3, 4});
  const Tensor gate({2, 2}, std::vector<float>{1, 0, -1, 0});
  const Tensor down({1, 2}, std::vector<float>{2, 100});
  Graph g;
  const Value x = g.input("x", fp32, {1, 2});
  const Value normed = rms_norm(x, g.input("weight", fp32, {2}), {.epsilon = 12.5});
  const Value gated = gated_mlp(x, gate, g.input("up", fp32, {2, 2}), down, {.activation = "relu"});
  g.output("y", concat({normed, gated, gated_mlp(x, gate, gate, down)}, 1));
  const Tensor y = outputOf(g, {{"x", one},
                                {"weight", Tensor({2}, std::vector<float>{5, 10})},
                                {"up", Tensor({2, 2}, std::vector<float>{0, 1, 1, 1})}});
  const float smooth = 9 * (2 / (1 + std::exp(-3.0)) + 100 / (1 + std::exp(3.0)));
  EXPECT_TRUE(isClose(y, Tensor({1, 4}, std::vector<float>{3, 8, 24, smooth}), 1e-5));
}

TEST(Layers, RotateEachHead) {
  const Tensor x = seededTensor(fp32, {1, 3, 12}, 1);
  Graph g;
  g.output("y", rotary_embedding(g.input("x", fp32, x.shape()), 6, {.base = 50, .start = 7}));
  Rows expected = rowsOf(x);
  for (int i = 0; i < 3; ++i) expected[i] = rotated(expected[i], frequenciesOf(6, 50), 7 + i);
  EXPECT_TRUE(isClose(outputOf(g, {{"x", x}}), batchOf(expected), 1e-5));
}

TEST(Layers, AttendAsDefined) {
  const Row own{1, 0.3, 0.2, 0};
  const std::pair<AttentionOptions, PlainAttention> kinds[] = {
      {{}, {}},
      {{.causal = false}, {.causal = false}},
      {{.rotary_base = 100}, {.frequencies = frequenciesOf(8, 100)}},
      {{.rotary_frequencies = own, .scale = 0.9, .window = 2},
       {.frequencies = own, .scale = 0.9, .window = 2}}};
  for (const auto& [groups, keys] : {std::pair{1, 3}, {2, 5}, {4, 3}, {4, 5}}) {
    for (const auto& [options, plain] : kinds) {
      const Tensor q = seededTensor(fp32, {2, 3, 32}, 1);
      const Tensor k = seededTensor(fp32, {2, keys, groups * 8}, 2);
      const Tensor v = seededTensor(fp32, k.shape(), 3);
      Rows expected;
      for (const int i : {0, 1}) {
        const Rows y = plain(someOf(rowsOf(q), 3 * i, 3), someOf(rowsOf(k), keys * i, keys),
                             someOf(rowsOf(v), keys * i, keys));
        expected.insert(expected.end(), y.begin(), y.end());
      }
      Graph g;
      g.output("y",
               attention(g.input("q", fp32, q.shape()), g.constant(k), g.constant(v), 8, options));
      EXPECT_TRUE(isClose(outputOf(g, {{"q", q}}), batchOf(expected, 2), 1e-5));
    }
  }
}

TEST(Layers, IgnorePaddingByALengthOrAMask) {
  const Tensor x = seededTensor(fp32, {2, 4, 16}, 1);
  const Rows first = someOf(rowsOf(x), 0, 4), second = someOf(rowsOf(x), 4, 4);
  Rows expected = PlainAttention{.causal = false, .length = 1}(first, first, first);
  for (const Row& row : PlainAttention{.causal = false, .length = 3}(second, second, second))
    expected.push_back(row);
  const Tensor seen({2, 1, 1, 4}, std::vector{1, 0, 0, 0, 1, 1, 1, 0});
  Graph g;
  const Value in = g.input("x", fp32, x.shape()), mask = g.input("mask", int32, seen.shape());
  g.output("a",
           attention(in, in, in, 8, {.causal = false, .length = g.input("length", int32, {2})}));
  g.output("b", attention(in, in, in, 8, {.causal = false, .mask = mask > 0}));
  g.output("c", attention(in, in, in, 8, {.causal = false, .mask = (cast(mask, fp32) - 1) * 1e9}));
  const Tensors inputs{{"x", x}, {"mask", seen}, {"length", Tensor({2}, std::vector{1, 3})}};
  const Tensor y = batchOf(expected, 2);
  EXPECT_TRUE(areClose(compile(g, {.device = Device::sim, .inputs = {inputs}}).run(inputs),
                       {{"a", y}, {"b", y}, {"c", y}}, 5e-3));
}

TEST(Layers, KeepOnlyThePortsTransposesHoweverDeep) {
  Graph g;
  Value x = g.input("x", fp16, {1, 32, 32});
  std::uint32_t seed = 0;
  const auto weight = [&](const Shape& shape) { return seededTensor(fp16, shape, ++seed); };
  for (int layer = 0; layer < 100; ++layer) {
    Value h = rms_norm(x, weight({32}));
    h = attention(linear(h, weight({32, 32})), linear(h, weight({32, 32})),
                  linear(h, weight({32, 32})), 16, {.rotary_base = 10000});
    x = x + linear(h, weight({32, 32}));
    x = x +
        gated_mlp(rms_norm(x, weight({32})), weight({96, 32}), weight({96, 32}), weight({32, 96}));
  }
  g.output("y", x);
  const Model model = compile(g, {.device = Device::cpu, .aneOnly = true});
  EXPECT_EQ(statistics(model.steps().at(0).program).opsByKind["transpose"], 2);
}

TEST(Layers, BlameTheirCallerAndLeaveNothingBehind) {
  Graph g;
  const Value x = g.input("x", fp16, {1, 2, 12});
  const Value five = g.input("five", fp16, {1, 2, 5});
  const Value one = g.input("one", fp16, {1, 1, 12});
  g.output("y", x);
  Graph other;
  const Value foreign = other.input("x", fp16, x.shape());
  other.output("y", foreign);
  const std::string before = toMil(g) + toMil(other);
  const auto at = [](int line) { return "layers_test.cpp:" + std::to_string(line) + ": error"; };
  const Tensor w = Tensor::zeros(fp32, {5, 12});

  EXPECT_TRUE(failsWith([&] { rms_norm(x, w); }, "shape-mismatch", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { rms_norm({}, w); }, "graph-misuse", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { gated_mlp(x, w, w, w); }, "shape-mismatch", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { rotary_embedding(x, 3); }, "argument-value", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { rotary_embedding(x, 4, {.base = 0}); }, "argument-value", "base"));
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 0); }, "argument-value", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 5); }, "shape-mismatch", "heads * 5"));
  EXPECT_TRUE(failsWith([&] { attention(x, x, five, 1); }, "shape-mismatch", "shape of 'key'"));
  EXPECT_TRUE(failsWith([&] { attention(x, five, five, 1); }, "shape-mismatch", "divides 12"));
  EXPECT_TRUE(failsWith([&] { attention(x, one, one, 4); }, "shape-mismatch", "2 queries"));
  EXPECT_TRUE(failsWith([&] { attention(x, foreign, x, 4); }, "graph-misuse", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 4, {.window = 0}); }, "argument-value", "window"));
  EXPECT_TRUE(
      failsWith([&] { attention(x, x, x, 4, {.length = x}); }, "shape-mismatch", "each sequence"));
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 4, {.rotary_frequencies = {1}}); },
                        "argument-value", "each pair"));
  EXPECT_EQ(toMil(g) + toMil(other), before);
}

TEST(Layers, AreWhereLaterFindingsPoint) {
  const auto linesOf = [](const std::vector<Diagnostic>& diagnostics) {
    std::set<int> lines;
    for (const Diagnostic& each : diagnostics) {
      EXPECT_TRUE(each.position.file.ends_with("layers_test.cpp")) << render(each);
      lines.insert(each.position.line);
    }
    return lines;
  };
  const auto product = [](const Value& x, Where where = Where::current()) {
    return x.graph().scope("product", [&] { return reduce_prod(rms_norm(x, 2)); }, where);
  };
  const Tensor huge({16, 16}, std::vector<float>(256, 1e5));
  const Tensor w = seededTensor(fp32, {16, 16}, 1);
  Graph g;
  const Value x = g.input("x", fp32, {1, 4, 16});
  const int line = __LINE__;
  g.output("a", gated_mlp(x, w, huge, w));
  g.output("b", product(x));
  g.output("c", reduce_prod(x, {.axes = {1}}));
  g.output("d", attention(x, x, x, 8));

  std::vector<Diagnostic> found;
  for (const Finding& each : checkForAne(g, {Chip::m1})) found.push_back(each.diagnostic);
  EXPECT_TRUE(std::ranges::includes(linesOf(found), std::set{line + 1, line + 2, line + 4}));

  std::set<int> cured;
  const auto onAccuracy = [&](const Accuracy& accuracy) {
    for (const AppliedCure& cure : accuracy.cures) cured.insert(cure.position.line);
  };
  const Model model = compile(g, {.target = Chip::m4, .onAccuracy = onAccuracy});
  EXPECT_TRUE(cured.contains(line + 1));
  std::vector<Diagnostic> causes;
  for (const Step& step : model.steps()) {
    causes.insert(causes.end(), step.causes.begin(), step.causes.end());
  }
  EXPECT_TRUE(linesOf(causes).contains(line + 2));
  EXPECT_TRUE(linesOf(causes).contains(line + 3));
}

}  // namespace
}  // namespace milane::test
