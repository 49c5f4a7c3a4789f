// `grad`, `cross_entropy`, `bake`, the Trainer and its checkpoints.
#include <algorithm>
#include <cmath>
#include <csignal>

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/mil_files.h"
#include "milane/milane.h"
#include "passes/gradients/differentiate.h"

namespace milane {
namespace {

using test::failsWith;
using test::isClose;

const CompileOptions trainOnCpu{.device = Device::cpu};

Tensor row(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

Tensor gradientAt(const Tensor& point, const std::function<Value(const Value&)>& lossOf) {
  Graph g;
  const Value x = g.input("x", point.dtype(), point.shape());
  g.output("slope", grad(lossOf(x), {x})[0]);
  return Model(g, {.device = Device::cpu}).run({{"x", point}}).at("slope");
}

TEST(Grad, GivesZerosWhereTheLossDoesNotDependSmoothly) {
  const auto steps = [](const Value& x) { return reduce_sum(cast(cast(x, int32), fp32)); };
  EXPECT_EQ(gradientAt(row({1.5, 2.5}), steps), row({0, 0}));
}

TEST(Grad, ReachesIntermediateValuesAndItsOwnResults) {
  const auto slopeOfCube = [](const Value& x) {
    const Value h = x * 2;
    return reduce_sum(grad(reduce_sum(h * h * h), {h})[0]);  // 3 h^2 = 12 x^2
  };
  EXPECT_EQ(gradientAt(row({1, -2}), slopeOfCube), row({24, -48}));
}

TEST(Grad, IsFiniteAtTiesAndZeros) {
  const auto at = [](const std::vector<float>& x, const std::function<Value(const Value&)>& f) {
    return gradientAt(row(x), f).values<float>();
  };
  using Floats = std::vector<float>;
  EXPECT_EQ(at({3, 1, 3}, [](const Value& x) { return reduce_max(x); }), (Floats{0.5, 0, 0.5}));
  EXPECT_EQ(at({1, 2}, [](const Value& x) { return reduce_sum(maximum(x, x)); }), (Floats{1, 1}));
  EXPECT_EQ(at({2, 0, 3}, [](const Value& x) { return reduce_prod(x); }), (Floats{0, 6, 0}));
  EXPECT_EQ(at({0, 0, 3}, [](const Value& x) { return reduce_prod(x); }), (Floats{0, 0, 0}));
  EXPECT_EQ(at({0, 0}, [](const Value& x) { return reduce_l2_norm(x); }), (Floats{0, 0}));
  EXPECT_EQ(at({0}, [](const Value& x) { return reduce_sum(pow(x, 0)); }), Floats{0});
  const auto pooled = [](const Value& x) {
    return reduce_sum(max_pool(reshape(x, {1, 1, 2, 2}), {2, 2}, "valid"));
  };
  EXPECT_EQ(at({0, 5, 5, 5}, pooled), (Floats{0, 1, 0, 0}));
}

TEST(Grad, ActivationsStayFiniteOverAllOfFp16) {
  const Tensor far = row({-65504, -300, 300, 65504}).to(fp16);
  const Tensor expected = row({0, 0, 1, 1}).to(fp16);
  for (const char* mode : {"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"}) {
    const auto loss = [&](const Value& x) { return reduce_sum(gelu(x, {.mode = mode})); };
    EXPECT_TRUE(isClose(gradientAt(far, loss), expected, 1e-3)) << mode;
  }
  EXPECT_TRUE(
      isClose(gradientAt(far, [](const Value& x) { return reduce_sum(silu(x)); }), expected, 1e-3));
}

TEST(Grad, NamesTheOpAndItsLineAndLeavesTheGraphAsItWas) {
  Graph g;
  const Value x = g.input("x", fp32, {1, 3, 4});
  const int line = __LINE__ + 1;
  const Value h = local_response_norm(x, 2);
  const Value loss = reduce_sum(softmax(layer_norm(h)) * x);
  g.output("loss", loss);
  const std::string before = toMil(g);
  EXPECT_TRUE(
      failsWith([&] { grad(loss, {x}); }, "not-differentiable",
                "trainer_test.cpp:" + std::to_string(line) + ": error: local_response_norm"));
  EXPECT_EQ(toMil(g), before);
  EXPECT_EQ(grad(loss, {h})[0].shape(), h.shape());
}

TEST(Grad, RefusesPathsThatItCannotFollow) {
  Graph g;
  const Value x = g.input("x", fp16, {4});
  const auto refuses = [&](const Value& y, const Value& parameter, std::string_view words) {
    return failsWith([&] { grad(reduce_sum(y), {parameter}); }, "not-differentiable", words);
  };
  const Value state = g.state("kept", fp16, {4});
  g.op("write_state", {{"input", state}, {"data", x}});
  EXPECT_TRUE(refuses(g.op("read_state", {{"input", state}})[0], x, "read_state"));
  EXPECT_TRUE(
      refuses(cond(reduce_sum(x) > 0, [&] { return x * 2; }, [&] { return x * 3; }), x, "cond"));
  const Value scale = g.constant(0.5, fp16);
  EXPECT_TRUE(refuses(dequantize(quantize(x, scale, "int8"), scale), x, "dequantize"));
  EXPECT_TRUE(refuses(slice_by_size(x, g.input("at", int32, {1}), {2}), x, "only the run knows"));
  EXPECT_TRUE(refuses(leaky_relu(x, scale), scale, "'alpha' depends on a parameter"));
  EXPECT_TRUE(refuses(x * g.input("rows", fp16, {unknownSize, 4}), x, "needs known sizes"));
  EXPECT_TRUE(refuses(x, g.input("count", int32, {1}), "a parameter must be"));
  EXPECT_TRUE(failsWith([&] { grad(x, {x}); }, "not-differentiable", "reduce_mean"));
  EXPECT_TRUE(
      failsWith([&] { grad(reduce_sum(x), {Graph().input("x", fp16, {4})}); }, "graph-misuse"));
  EXPECT_TRUE(failsWith([&] { grad(Value(), {x}); }, "graph-misuse"));
  const auto inside = [&] { return grad(reduce_sum(x), {x})[0]; };
  EXPECT_TRUE(
      failsWith([&] { cond(reduce_sum(x) > 0, inside, inside); }, "graph-misuse", "lambda"));
}

TEST(Grad, TheGuideListsEveryRule) {
  const std::string guide = test::contentsOf(test::projectRoot() / "docs/training.md");
  for (const auto& [op, params] : passes::differentiableOps()) {
    EXPECT_NE(guide.find("`" + std::string(op) + "`"), std::string::npos) << op;
  }
}

TEST(CrossEntropy, IsAccurateInFp16WithLargeAndMaskedLogits) {
  Graph g;
  const Value logits = g.input("logits", fp16, {3, 3});
  const Value losses = cross_entropy(logits, g.input("labels", int32, {3}));
  g.output("losses", losses);
  g.output("slopes", grad(reduce_sum(losses), {logits})[0]);
  const Tensor scores({3, 3}, std::vector<float>{2000, 1998, -INFINITY, 0, 0, 0, -20000, 20000, 0});
  const Model model = compile(g, trainOnCpu);
  const Tensors outputs =
      model.run({{"logits", scores.to(fp16)}, {"labels", Tensor({3}, std::vector{0, 2, 0})}});
  const float p = 1 / (1 + std::exp(2.0F));
  const float third = 1.0F / 3;
  EXPECT_TRUE(
      isClose(outputs.at("losses").to(fp32), row({-std::log(1 - p), std::log(3.0F), 40000}), 1e-3));
  EXPECT_TRUE(isClose(outputs.at("slopes").to(fp32).reshaped({9}),
                      row({-p, p, 0, third, third, third - 1, -1, 1, 0}), 1e-3));

  const Tensors ignoring =
      model.run({{"logits", scores.to(fp16)}, {"labels", Tensor({3}, std::vector{-100, 2, -100})}});
  EXPECT_TRUE(isClose(ignoring.at("losses").to(fp32), row({0, std::log(3.0F), 0}), 1e-3));
  EXPECT_TRUE(isClose(ignoring.at("slopes").to(fp32).reshaped({9}),
                      row({0, 0, 0, third, third, third - 1, 0, 0, 0}), 1e-3));

  const Tensors outside{{"logits", scores}, {"labels", Tensor({3}, std::vector{0, 3, 0})}};
  EXPECT_TRUE(failsWith([&] { model.run(outside); }, "index-out-of-range"));
  EXPECT_TRUE(failsWith([&] { cross_entropy(logits, logits); }, "argument-type"));
  EXPECT_TRUE(
      failsWith([&] { cross_entropy(logits, g.input("one", int32, {1})); }, "shape-mismatch"));
}

/// sum(w * x), whose gradient is the input "x".
Value linearLoss(const std::vector<float>& start, const std::string& name = "w") {
  Graph g;
  return reduce_sum(g.parameter(name, row(start)) * g.input("x", fp32, {std::ssize(start)}));
}

Tensors slopeOf(const std::vector<float>& x) { return {{"x", row(x)}}; }

TEST(Trainer, SgdFollowsItsFormula) {
  const Sgd sgd{.learningRate = 0.5, .momentum = 0.5, .weightDecay = 0.25};
  Trainer trainer(linearLoss({4, -2}), {.optimizer = sgd, .compile = trainOnCpu});
  EXPECT_EQ(trainer.step(slopeOf({1, 3})).loss, -2);  // The velocity is {2, 2.5}.
  EXPECT_EQ(trainer.weights().at("w"), row({3, -3.25}));
  trainer.step(slopeOf({2, 0}), 1);  // It is {3.75, 0.4375}.
  EXPECT_EQ(trainer.weights().at("w"), row({-0.75, -3.6875}));
}

TEST(Trainer, AdamFollowsItsFormula) {
  const Adam adam{.learningRate = 0.1, .beta1 = 0.5, .beta2 = 0.75, .weightDecay = 0.5};
  Trainer trainer(linearLoss({2}), {.optimizer = adam, .compile = trainOnCpu});
  trainer.step(slopeOf({4}));
  EXPECT_TRUE(isClose(trainer.weights().at("w"), row({1.8F}), 1e-6));
  EXPECT_TRUE(trainer.step(slopeOf({NAN})).skipped);  // It must not count as an update.
  trainer.step(slopeOf({-1}));
  const float change = 0.1F * (0.5F / 0.75F) / std::sqrt(3.25F / 0.4375F);
  EXPECT_TRUE(isClose(trainer.weights().at("w"), row({1.8F * 0.95F - change}), 1e-6));
}

TEST(Trainer, ClipsOnlyLongGradients) {
  Trainer trainer(linearLoss({0, 0}),
                  {.optimizer = Sgd{.learningRate = 1}, .clipNorm = 2.5, .compile = trainOnCpu});
  trainer.step(slopeOf({3, 4}));
  trainer.step(slopeOf({1, 0}));
  EXPECT_EQ(trainer.weights().at("w"), row({-2.5, -2}));
}

TEST(Trainer, KeepsUpdatesThatFp16WouldRoundAway) {
  Graph g;
  const Value w = g.parameter("w", row({1}).to(fp16));
  g.parameter("unused", row({7}));
  const Value loss = reduce_sum(w * g.input("x", fp16, {1}) * 0x1p-14) * 0x1p-14;
  Trainer trainer(loss, {.optimizer = Sgd{.learningRate = 256}, .compile = trainOnCpu});
  trainer.step(slopeOf({1}));  // The gradient, 2^-28, is 0 in fp16 without the loss scale.
  EXPECT_EQ(trainer.weights(), (Tensors{{"w", row({1 - 0x1p-20F})}, {"unused", row({7})}}));
}

void checkLossScaling(Device device) {
  Graph g;
  const Value w = g.parameter("w", Tensor::zeros(fp32, {1, 2}));
  Trainer trainer(reduce_sum(linear(g.input("x", fp32, {2}), w)),
                  {.optimizer = Sgd{.learningRate = 0x1p-10},
                   .growthInterval = 2,
                   .compile = {.device = device}});
  ASSERT_EQ(trainer.model().device(), device);
  const Tensors start = trainer.weights();
  EXPECT_TRUE(trainer.step(slopeOf({NAN, 1})).skipped);
  EXPECT_EQ(trainer.weights(), start);
  EXPECT_FALSE(trainer.step(slopeOf({100, 1})).skipped);  // It overflows at 1024 and is run again.
  const double lowered = trainer.lossScale();
  EXPECT_LE(lowered, 128);
  EXPECT_FALSE(trainer.step(slopeOf({2, 1})).skipped);
  EXPECT_EQ(trainer.lossScale(), lowered);
  EXPECT_FALSE(trainer.step(slopeOf({2, 1})).skipped);
  EXPECT_EQ(trainer.lossScale(), 2 * lowered);
  EXPECT_EQ(trainer.weights().at("w").reshaped({2}), row({-104 * 0x1p-10F, -3 * 0x1p-10F}));
  for (int i = 0; i < 30; ++i) trainer.step(slopeOf({0.25, 0.25}));
  EXPECT_GE(trainer.lossScale(), 4096);
  EXPECT_EQ(trainer.stepCount(), 34);
}

TEST(Trainer, SkipsNanAndAdjustsTheLossScale) { checkLossScaling(Device::cpu); }

using TrainerOnTheDouble = test::AneDoubleTest;

TEST_F(TrainerOnTheDouble, SkipsNanAndAdjustsTheLossScale) { checkLossScaling(Device::ane); }

/// A small CNN that tells which row of an image is lit.
Value rowClassifier(Graph& g, std::int64_t images) {
  const auto weight = [&](const char* name, const Shape& shape) {
    return g.parameter(name, test::seededTensor(fp32, shape, shape.size()));
  };
  const Value x = g.input("x", fp32, {images, 1, 4, 4});
  const Value h =
      conv(x, weight("filters", {4, 1, 3, 3}), {.bias = weight("bias", {4}), .pad_type = "same"});
  const Value pooled = flatten2d(max_pool(relu(h), {2, 2}, "valid", {.strides = {2, 2}}));
  return linear(pooled, weight("head", {4, 16}));
}

TEST_F(TrainerOnTheDouble, TrainsACnnInOneAneProgramAndBakesIt) {
  std::vector<float> pixels(64);
  for (int i = 0; i < 16; ++i) pixels[i / 4 * 20 + i % 4] = 1;
  const Tensors batch{{"x", Tensor({4, 1, 4, 4}, pixels)},
                      {"labels", Tensor({4}, std::vector{0, 1, 2, 3})}};
  Graph g;
  const Value logits = rowClassifier(g, 4);
  g.output("guesses", reduce_argmax(logits));
  Trainer trainer(reduce_mean(cross_entropy(logits, g.input("labels", int32, {4}))),
                  {.optimizer = Adam{.learningRate = 0.05}, .compile = {.device = Device::ane}});
  EXPECT_EQ(std::ranges::count(trainer.model().steps(), Device::ane, &Step::device), 1);
  const long compiled = test::aneCachedPrograms();
  const float first = trainer.step(batch).loss;
  for (int i = 0; i < 30; ++i) trainer.step(batch);
  EXPECT_LT(trainer.step(batch).loss, first / 10);
  EXPECT_EQ(test::aneCachedPrograms(), compiled);

  const Program baked = bake(g, trainer.weights());
  EXPECT_NE(toMil(baked).find("= conv("), std::string::npos);
  const Model model(baked, {.device = Device::cpu});
  EXPECT_EQ(model.run({{"x", batch.at("x")}}).at("guesses"), batch.at("labels"));
}

TEST(Trainer, TheMeanOfManyElementsKeepsItsDigitsInFp16) {
  Graph g;
  constexpr double count = 1280 * 1024;  // In fp16, its reciprocal is 1.6% off.
  const Value rows = g.parameter("rows", Tensor::zeros(fp32, {1280, 1}));
  const Trainer trainer(reduce_mean(rows + g.input("x", fp32, {1024})), {.compile = trainOnCpu});
  const Tensor gradient = trainer.gradients({{"x", Tensor::zeros(fp32, {1024})}}).at("rows");
  EXPECT_NEAR(gradient.values<double>()[0] * count / 1024, 1, 2e-3);
}

/// The logits of a Llama-like layer. Each parameter is appended to `parameters`.
Value decoderLayer(Graph& g, std::int64_t tokens, std::vector<Value>& parameters,
                   const AttentionOptions& options) {
  const auto weight = [&](const Shape& shape) {
    const Tensor initial = test::seededTensor(fp32, shape, parameters.size() + 1);
    return parameters.emplace_back(g.parameter("p" + std::to_string(parameters.size()), initial));
  };
  const Value table = weight({8, 16});
  Value x = gather(table, g.input("tokens", int32, {1, tokens}));
  const Value h = rms_norm(x, weight({16})) * 0.5;
  const Value q = linear(h, weight({16, 16}));
  const Value k = linear(h, weight({8, 16}));
  x = x + attention(q, k, linear(h, weight({8, 16})), 4, options);
  const Value gate = weight({8, 16});
  const Value up = weight({8, 16});
  return linear(gated_mlp(x * 0.25, gate, up, weight({16, 8})), table);
}

TEST_F(TrainerOnTheDouble, TrainsTheLayerLibraryAndBakesItWithACache) {
  Graph g;
  std::vector<Value> parameters;
  const Value logits = decoderLayer(g, 4, parameters, {.rotary_base = 100});
  const Value loss = reduce_mean(cross_entropy(logits, g.input("labels", int32, {1, 4})));
  Trainer trainer(loss,
                  {.optimizer = Adam{.learningRate = 0.05}, .compile = {.device = Device::ane}});
  ASSERT_EQ(std::ranges::count(trainer.model().steps(), Device::ane, &Step::device), 1);
  for (const Step& step : trainer.model().steps()) {
    const bool multiplies = toMil(step.program).find("= matmul(") != std::string::npos;
    EXPECT_EQ(multiplies, step.device == Device::ane);
  }

  const std::vector tokens{1, 5, 1, 2};
  const std::vector labels{3, 0, 7, 4};
  const Tensors batch{{"tokens", Tensor({1, 4}, tokens)}, {"labels", Tensor({1, 4}, labels)}};
  const std::vector<Value> gradients = grad(loss, parameters);
  for (std::size_t i = 0; i < gradients.size(); ++i)
    g.output("p" + std::to_string(i), gradients[i]);
  EXPECT_TRUE(
      test::areClose(trainer.gradients(batch), Model(g, {.device = Device::cpu}).run(batch), 1e-2));
  for (int i = 0; i < 40; ++i) trainer.step(batch);

  Graph decoder;
  parameters.clear();
  const KvCache cache(decoder, "kv", {.width = 8, .room = {4}});
  decoder.output("next", reduce_argmax(decoderLayer(decoder, 1, parameters,
                                                    {.rotary_base = 100, .cache = cache})));
  KvCursor cursor("kv", {4});
  Session session(compile(bake(decoder, trainer.weights())));
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    Tensors inputs = cursor.advance(1);
    inputs["tokens"] = Tensor({1, 1}, std::vector{tokens[i]});
    EXPECT_EQ(session.run(inputs).at("next").values<int>()[0], labels[i]);
  }
}

TEST(Trainer, RefusesMistakes) {
  const Value loss = linearLoss({1, 2});
  const auto refuses = [&](const TrainOptions& options, std::string_view words) {
    return failsWith([&] { const Trainer trainer(loss, options); }, "bad-option", words);
  };
  EXPECT_TRUE(refuses({.optimizer = Adam{.learningRate = NAN}}, "learningRate"));
  EXPECT_TRUE(refuses({.optimizer = Adam{.beta2 = 1}}, "beta2"));
  EXPECT_TRUE(refuses({.optimizer = Sgd{.momentum = -1}}, "momentum"));
  EXPECT_TRUE(refuses({.clipNorm = 0}, "clipNorm"));
  EXPECT_TRUE(refuses({.initialLossScale = 1000}, "power of two"));
  EXPECT_TRUE(refuses({.initialLossScale = 65536}, "power of two"));

  Trainer trainer(loss, {.compile = trainOnCpu});
  EXPECT_TRUE(failsWith([&] { trainer.step({}); }, "bad-input", "'x'"));
  EXPECT_TRUE(failsWith([&] { trainer.step({{"x", row({1, 2})}, {"w", row({1, 2})}}); },
                        "bad-input", "supplies"));
  EXPECT_TRUE(failsWith([&] { trainer.step(slopeOf({1, 2}), -1); }, "bad-option"));
  EXPECT_EQ(trainer.stepCount(), 0);

  Graph g = loss.graph();
  EXPECT_TRUE(failsWith([&] { g.parameter("w", row({1})); }, "redefinition"));
  EXPECT_TRUE(failsWith([&] { g.parameter("n", Tensor::zeros(int32, {1})); }, "argument-type"));
  EXPECT_TRUE(failsWith([&] { const Trainer idle(g.input("y", fp32, {1})); }, "graph-misuse",
                        "no parameter"));
  EXPECT_THROW(g.scope("undone", [&] { matmul(g.parameter("v", row({1})), row({1, 2})); }), Error);
  EXPECT_EQ(Trainer(loss, {.compile = trainOnCpu}).weights().size(), 1U);
  EXPECT_EQ(g.parameter("v", row({1, 2})).shape(), Shape{2});
}

TEST(Bake, RefusesWeightsThatDoNotFit) {
  Graph g;
  g.output("y", g.parameter("gain", row({1, 2}).to(fp16)) * 2);
  const auto baking = [&](const char* name, const Tensor& weight) {
    return [&g, name, weight] { bake(g, {{name, weight}}); };
  };
  EXPECT_TRUE(failsWith(baking("gains", row({1, 2})), "unknown-weight", "did you mean 'gains'"));
  EXPECT_TRUE(failsWith(baking("gain", row({1})), "bad-tensor"));
  EXPECT_TRUE(failsWith(baking("gain", row({1, 1e6})), "bad-tensor", "cannot hold"));
}

class Checkpoint : public testing::Test {
 protected:
  static Trainer fresh(const Optimizer& optimizer = Adam{}) {
    return Trainer(linearLoss({1, 2, 3}, "layer.w"),
                   {.optimizer = optimizer, .growthInterval = 3, .compile = trainOnCpu});
  }

  /// Some of the steps overflow.
  static void advance(Trainer& trainer, int steps) {
    for (int i = 0; i < steps; ++i) {
      const auto n = static_cast<float>(trainer.stepCount());
      trainer.step(slopeOf({std::sin(n), trainer.stepCount() % 7 == 2 ? 300.0F : 0.5F, n / 8}));
    }
  }

  test::Scratch scratch;
  std::filesystem::path file = scratch / "run.safetensors";
};

TEST_F(Checkpoint, ResumingGivesExactlyTheSameSteps) {
  for (const Optimizer& optimizer : {Optimizer(Adam{}), Optimizer(Sgd{.momentum = 0.9})}) {
    Trainer straight = fresh(optimizer);
    advance(straight, 5);
    straight.save(file);
    Trainer resumed = fresh(optimizer);
    resumed.restore(file);
    for (int i = 0; i < 8; ++i) {
      advance(straight, 1);
      advance(resumed, 1);
      EXPECT_EQ(resumed.weights(), straight.weights());
      EXPECT_EQ(resumed.lossScale(), straight.lossScale());
    }
    EXPECT_EQ(resumed.stepCount(), 13);
  }
}

TEST_F(Checkpoint, HasTheDocumentedFormat) {
  Trainer trainer = fresh();
  advance(trainer, 5);
  trainer.save(file);
  const Weights saved = Weights::open(file);
  EXPECT_EQ(saved.names(),
            (std::vector<std::string>{"mean.layer.w", "mean_square.layer.w", "weights.layer.w"}));
  EXPECT_EQ(saved.scope("weights").tensors(), trainer.weights());
  Metadata metadata = saved.metadata();
  EXPECT_EQ(metadata.erase("random_state"), 1);
  EXPECT_EQ(metadata, (Metadata{{"milane_checkpoint", "2"},
                                {"optimizer", "adam"},
                                {"steps", "5"},
                                {"updates", "5"},
                                {"steady_steps", "2"},
                                {"loss_scale", std::to_string(std::lround(trainer.lossScale()))}}));
}

TEST_F(Checkpoint, SurvivesBeingKilledWhileSaving) {
  Trainer trainer = fresh();
  advance(trainer, 1);
  trainer.save(file);
  const Tensors saved = trainer.weights();
  advance(trainer, 1);
  // The header's length varies with the random state.
  trainer.save(file.string() + ".whole");
  const rlim_t size = std::filesystem::file_size(file.string() + ".whole");
  std::filesystem::remove(file.string() + ".whole");
  for (const rlim_t written : {rlim_t{0}, rlim_t{9}, size / 2, size - 1}) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      // The kernel signals the write that would pass the limit.
      std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
      const rlimit limit{written, written};
      setrlimit(RLIMIT_FSIZE, &limit);
      trainer.save(file);
      _exit(0);
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
    Trainer resumed = fresh();
    resumed.restore(file);
    EXPECT_EQ(resumed.weights(), saved);
  }
  trainer.save(file);
  EXPECT_EQ(Weights::open(file).scope("weights").tensors(), trainer.weights());
}

TEST_F(Checkpoint, OneThatDoesNotFitChangesNothing) {
  Trainer source = fresh();
  advance(source, 2);
  source.save(file);
  Trainer trainer = fresh();
  const auto refuses = [&](const std::function<void(Tensors&, Metadata&)>& spoil,
                           std::string_view words) {
    Tensors tensors = Weights::open(file).tensors();
    Metadata metadata = Weights::open(file).metadata();
    spoil(tensors, metadata);
    saveSafetensors(tensors, scratch / "bad.safetensors", metadata);
    return failsWith([&] { trainer.restore(scratch / "bad.safetensors"); }, "bad-checkpoint",
                     words);
  };
  EXPECT_TRUE(refuses([](auto&, auto& m) { m.clear(); }, "not a checkpoint"));
  EXPECT_TRUE(refuses([](auto&, auto& m) { m["milane_checkpoint"] = "3"; }, "version 3"));
  EXPECT_TRUE(refuses([](auto&, auto& m) { m["optimizer"] = "sgd"; }, "optimiser"));
  EXPECT_TRUE(refuses([](auto&, auto& m) { m["updates"] = "-1"; }, "count"));
  EXPECT_TRUE(refuses([](auto&, auto& m) { m["loss_scale"] = "0"; }, "power of two"));
  EXPECT_TRUE(refuses([](auto& t, auto&) { t.erase("mean.layer.w"); }, "lacks"));
  EXPECT_TRUE(refuses([](auto& t, auto&) { t["weights.other"] = row({1}); }, "the model lacks"));
  EXPECT_TRUE(refuses([](auto& t, auto&) { t["mean_square.layer.w"] = row({1}); }, "[3]"));
  EXPECT_EQ(trainer.weights(), fresh().weights());
  EXPECT_EQ(trainer.stepCount(), 0);
}

}  // namespace
}  // namespace milane
