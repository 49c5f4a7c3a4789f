#include "milane/layers.h"

#include <cmath>
#include <set>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/scratch.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

/// One for each place on the axes before the last.
Rows rowsOf(const Tensor& tensor) {
  const Row all = tensor.values<double>();
  Rows rows;
  for (auto at = all.begin(); at != all.end(); at += tensor.shape().back()) {
    rows.emplace_back(at, at + tensor.shape().back());
  }
  return rows;
}

Tensor batchOf(const Rows& rows, int64_t batch = 1) {
  Row all;
  for (const Row& row : rows) all.insert(all.end(), row.begin(), row.end());
  return Tensor({batch, std::ssize(rows) / batch, std::ssize(rows[0])}, all).to(fp32);
}

Row projected(const Row& x, const Tensor& weight) {
  Row y;
  for (const Row& row : rowsOf(weight)) {
    y.push_back(0);
    for (std::size_t i = 0; i < x.size(); ++i) y.back() += row[i] * x[i];
  }
  return y;
}

Row rotated(Row x, int size, double base, int position) {
  for (int head = 0; head < std::ssize(x); head += size) {
    for (int i = 0; i < size / 2; ++i) {
      const double angle = position * std::pow(base, -2.0 * i / size);
      const double a = x[head + i], b = x[head + i + size / 2];
      x[head + i] = a * std::cos(angle) - b * std::sin(angle);
      x[head + i + size / 2] = b * std::cos(angle) + a * std::sin(angle);
    }
  }
  return x;
}

/// Attention by its definition, for one sequence.
Rows attended(Rows q, Rows k, const Rows& v, int size, const AttentionOptions& options) {
  const int earlier = std::ssize(k) - std::ssize(q);
  if (const auto base = options.rotary_base) {
    for (int i = 0; i < std::ssize(q); ++i) q[i] = rotated(q[i], size, *base, earlier + i);
    for (int i = 0; i < std::ssize(k); ++i) k[i] = rotated(k[i], size, *base, i);
  }
  const int group = q[0].size() / k[0].size();
  Rows y(q.size(), Row(q[0].size()));
  for (int i = 0; i < std::ssize(q); ++i) {
    const int end = options.causal ? earlier + i + 1 : std::ssize(k);
    const int first = options.cache ? std::max<int>(0, end - options.cache->window) : 0;
    for (int head = 0; head < std::ssize(q[0]) / size; ++head) {
      const int from = head / group * size, to = head * size;
      double total = 0;
      for (int j = first; j < end; ++j) {
        double score = 0;
        for (int d = 0; d < size; ++d) score += q[i][to + d] * k[j][from + d];
        const double share = std::exp(score / std::sqrt(size));
        total += share;
        for (int d = 0; d < size; ++d) y[i][to + d] += share * v[j][from + d];
      }
      for (int d = 0; d < size; ++d) y[i][to + d] /= total;
    }
  }
  return y;
}

Rows someOf(const Rows& rows, int first, int count) {
  return {rows.begin() + first, rows.begin() + first + count};
}

Tensor outputOf(const Graph& g, const Tensors& inputs) {
  return Model(g, {.device = Device::cpu}).run(inputs).at("y");
}

/// Of `heads` query heads of size 8, in `groups`.
Graph attentionGraph(int batch, int queries, int keys, int heads, int groups,
                     const AttentionOptions& options) {
  Graph g;
  const Value q = g.input("q", fp32, {batch, queries, heads * 8});
  const Value k = g.input("k", fp32, {batch, keys, groups * 8});
  const Value v = g.input("v", fp32, {batch, keys, groups * 8});
  g.output("y", attention(q, k, v, 8, options));
  return g;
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
  for (int i = 0; i < 3; ++i) expected[i] = rotated(expected[i], 6, 50, 7 + i);
  EXPECT_TRUE(isClose(outputOf(g, {{"x", x}}), batchOf(expected), 1e-5));
}

TEST(Layers, AttendAsDefined) {
  for (const int groups : {1, 2, 4}) {
    for (const int keys : {3, 5}) {
      for (const AttentionOptions& options :
           {AttentionOptions(), {.causal = false}, {.rotary_base = 100}}) {
        const Tensor q = seededTensor(fp32, {2, 3, 32}, 1);
        const Tensor k = seededTensor(fp32, {2, keys, groups * 8}, 2);
        const Tensor v = seededTensor(fp32, k.shape(), 3);
        Rows expected;
        for (const int i : {0, 1}) {
          const Rows y = attended(someOf(rowsOf(q), 3 * i, 3), someOf(rowsOf(k), keys * i, keys),
                                  someOf(rowsOf(v), keys * i, keys), 8, options);
          expected.insert(expected.end(), y.begin(), y.end());
        }
        const Graph g = attentionGraph(2, 3, keys, 4, groups, options);
        EXPECT_TRUE(
            isClose(outputOf(g, {{"q", q}, {"k", k}, {"v", v}}), batchOf(expected, 2), 1e-5));
      }
    }
  }
}

TEST(Layers, DecodeFromAnEmptyCacheAsOverTheWholeSequence) {
  constexpr int length = 12;
  const Rows q = rowsOf(seededTensor(fp32, {length, 32}, 1));
  const Rows k = rowsOf(seededTensor(fp32, {length, 16}, 2));
  const Rows v = rowsOf(seededTensor(fp32, {length, 16}, 3));
  for (const int window : {2, 5, length}) {
    const AttentionOptions options{.rotary_base = 100, .cache = KvCache{"kv", window}};
    const Rows expected = attended(q, k, v, 8, options);
    for (const int chunk : {1, 3, 6}) {
      SCOPED_TRACE(testing::Message() << "window " << window << ", chunk " << chunk);
      Session session(
          Model(attentionGraph(1, chunk, chunk, 4, 2, options), {.device = Device::cpu}));
      for (int at = 0; at < length; at += chunk) {
        const auto now = [&](const Rows& rows) { return batchOf(someOf(rows, at, chunk)); };
        const Tensor y = session.run({{"q", now(q)}, {"k", now(k)}, {"v", now(v)}}).at("y");
        EXPECT_TRUE(isClose(y, now(expected), 1e-5));
      }
    }
  }
}

/// Two blocks of a Llama, with a cache if `window` is not 0.
Graph llamaGraph(DType dtype, int tokens, int window) {
  std::uint32_t seed = 0;
  const auto weight = [&](int64_t outputs, int64_t inputs) {
    std::vector<float> values = seededTensor(fp32, {outputs, inputs}, ++seed).values<float>();
    for (float& value : values) value /= std::sqrt(inputs);
    return Tensor({outputs, inputs}, values);
  };
  Graph g;
  Value x = g.input("x", dtype, {1, tokens, 64});
  for (const std::string name : {"h0", "h1"}) {
    AttentionOptions options{.rotary_base = 10000};
    if (window > 0) options.cache = {name, window};
    const Value h = rms_norm(x, 1.5);
    const Value q = linear(h, weight(64, 64));
    const Value k = linear(h, weight(32, 64));
    const Value v = linear(h, weight(32, 64));
    x = x + linear(attention(q, k, v, 16, options), weight(64, 64));
    const Tensor gate = weight(96, 64), up = weight(96, 64), down = weight(64, 96);
    x = x + gated_mlp(rms_norm(x, 1), gate, up, down);
  }
  g.output("y", x);
  return g;
}

TEST(Layers, PassACacheFromAPromptToADecoder) {
  const Tensor x = seededTensor(fp32, {1, 4, 64}, 99);
  const Model prompt(llamaGraph(fp32, 3, 8), {.device = Device::cpu});
  Tensors next = prompt.run({{"x", batchOf(someOf(rowsOf(x), 0, 3))}});
  next.erase("y");
  next["x"] = batchOf(someOf(rowsOf(x), 3, 1));
  const Rows whole = rowsOf(outputOf(llamaGraph(fp32, 4, 0), {{"x", x}}));
  EXPECT_TRUE(isClose(outputOf(llamaGraph(fp32, 1, 8), next), batchOf(someOf(whole, 3, 1)), 1e-4));
}

class DecoderStep : public AneDoubleTest {};

TEST_F(DecoderStep, IsOneAneStepWhoseCacheStaysOnTheDevice) {
  constexpr int length = 8;
  const Tensor x = seededTensor(fp16, {1, length, 64}, 99);
  const Rows whole = rowsOf(outputOf(llamaGraph(fp32, length, 0), {{"x", x}}));
  for (const auto& [dtype, chunk] : {std::pair{fp16, 1}, {fp32, 1}, {fp16, 4}}) {
    SCOPED_TRACE(testing::Message() << toString(dtype) << ", chunk " << chunk);
    const Graph step = llamaGraph(dtype, chunk, 16);
    for (const Chip chip : {Chip::m1, Chip::m4}) {
      const Model model = compile(step, {.target = chip, .device = Device::cpu});
      ASSERT_EQ(model.steps().size(), 1);
      EXPECT_EQ(model.steps()[0].device, Device::ane);
    }
    Session session(compile(step, {.device = Device::ane}));
    for (int at = 0; at < length; at += chunk) {
      std::map<std::string, void*> surfaces;
      for (const char* name : {"h0_keys", "h0_values", "h0_filled", "h1_keys"}) {
        surfaces[name] = session.buffer(name).surface();
      }
      const Tensor y = session.run({{"x", batchOf(someOf(rowsOf(x), at, chunk))}}).at("y");
      EXPECT_TRUE(isClose(y.to(fp32), batchOf(someOf(whole, at, chunk)), 1e-2));
      // Two surfaces change places only where the host copies nothing.
      for (const auto& [name, before] : surfaces) {
        EXPECT_NE(session.buffer(name).surface(), before) << name;
      }
    }
  }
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
  const Value one = g.input("c_filled", fp16, {1, 1, 12});
  g.output("y", x);
  Graph other;
  const Value foreign = other.input("x", fp16, x.shape());
  other.output("y", foreign);
  const std::string before = toMil(g) + toMil(other);
  const auto at = [](int line) { return "layers_test.cpp:" + std::to_string(line) + ": error"; };
  const Tensor w = Tensor::zeros(fp32, {5, 12});
  const AttentionOptions cached{.cache = KvCache{"c", 4}};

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
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 4, cached); }, "redefinition", at(__LINE__)));
  EXPECT_TRUE(failsWith([&] { attention(x, x, x, 4, {.cache = KvCache{"d", 1}}); },
                        "argument-value", "window"));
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
