// What the ANE's arithmetic and limits mean for training.
#include <algorithm>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "milane/milane.h"

namespace milane::test {
namespace {

const CompileOptions onTheSimulator{.target = Chip::m4, .device = Device::sim};

/// Of the first step, against fp32.
testing::AssertionResult hasRightGradient(Graph g, const Value& loss, const Value& w,
                                          const Tensors& batch, double unit, TrainOptions options) {
  options.optimizer = Sgd{.learningRate = 1 / unit};
  options.compile = onTheSimulator;
  Trainer trainer(loss, options);
  if (trainer.step(batch).skipped) return testing::AssertionFailure() << "the step was skipped";
  g.output("w", w - grad(loss, {w})[0] / unit);
  return areClose(trainer.weights(), Model(g, {.device = Device::cpu}).run(batch), 1e-2);
}

TEST(TrainingOnTheChip, SeesAnOverflowThatCancelsToZero) {
  // At a scale of 1024, the softmax's gradient subtracts infinity from infinity.
  Graph g;
  const Value w = g.parameter("w", Tensor({1, 2}, std::vector{0.0F, 0.0F}));
  const Value loss = reduce_sum(softmax(w) * g.input("x", fp32, {1, 2}));
  EXPECT_TRUE(
      hasRightGradient(g, loss, w, {{"x", Tensor({1, 2}, std::vector{100.0F, 300.0F})}}, 50, {}));
}

TEST(TrainingOnTheChip, SeesAnOverflowThatAFactorShrinks) {
  Graph g;
  const Value w = g.parameter("w", Tensor::zeros(fp32, {1, 2}));
  const Value loss =
      reduce_sum(matmul(w * g.input("small", fp32, {2}), g.input("x", fp32, {2, 8})));
  const Tensors batch{{"small", Tensor({2}, std::vector{0.01F, 0.01F})},
                      {"x", Tensor({2, 8}, std::vector(16, 12.0F))}};
  EXPECT_TRUE(hasRightGradient(g, loss, w, batch, 1, {}));
}

TEST(TrainingOnTheChip, RaisesTheScaleUntilNoProductVanishes) {
  for (const int growthInterval : {500, 0}) {
    Graph g;
    const Value w = g.parameter("w", Tensor::zeros(fp32, {4, 8}));
    const Value loss =
        reduce_sum(linear(g.input("x", fp32, {64, 8}), w) * g.input("y", fp32, {64, 4}));
    const Tensors batch{{"x", Tensor({64, 8}, std::vector(512, 1e-3F))},
                        {"y", Tensor({64, 4}, std::vector(256, 1e-3F))}};
    const TrainOptions options{.initialLossScale = 1, .growthInterval = growthInterval};
    EXPECT_EQ(static_cast<bool>(hasRightGradient(g, loss, w, batch, 64e-6, options)),
              growthInterval > 0);
  }
}

class TrainingOnTheDouble : public AneDoubleTest {};

TEST_F(TrainingOnTheDouble, KeepsManyParametersInOneStep) {
  Graph g;
  const Value x = g.input("x", fp32, {2, 3});
  std::vector<Value> terms;
  for (int i = 0; i < 292; ++i) {
    const Value w =
        g.parameter("p" + std::to_string(i), Tensor::zeros(fp32, i % 2 ? Shape{3} : Shape{2, 3}));
    terms.push_back(x * w * (i / 256.0));
  }
  Trainer trainer(reduce_sum(concat(terms, 0)),
                  {.optimizer = Sgd{.learningRate = 1}, .compile = {.device = Device::ane}});
  EXPECT_EQ(std::ranges::count(trainer.model().steps(), Device::ane, &Step::device), 1);
  const Tensors batch{{"x", Tensor({2, 3}, std::vector{1, 2, 3, 4, 5, 6})}};
  trainer.step(batch);
  trainer.step(batch);
  EXPECT_TRUE(isClose(trainer.weights().at("p128"),
                      Tensor({2, 3}, std::vector<float>{-1, -2, -3, -4, -5, -6}), 1e-3));
  EXPECT_TRUE(isClose(trainer.weights().at("p1"),
                      Tensor({3}, std::vector{-5 / 128.0F, -7 / 128.0F, -9 / 128.0F}), 1e-3));
}

TEST(TrainingOnTheChip, RepeatsItsDropoutFromACheckpoint) {
  const auto fresh = [] {
    Graph g;
    const Value kept = random_bernoulli(g.constant(Tensor({1}, std::vector{64})));
    return Trainer(reduce_sum(g.parameter("w", Tensor::zeros(fp32, {64})) * cast(kept, fp32)),
                   {.compile = onTheSimulator});
  };
  const Scratch scratch;
  Trainer straight = fresh(), resumed = fresh();
  const Tensors first = straight.gradients({});
  EXPECT_NE(resumed.gradients({}), first);
  straight.step({});
  EXPECT_NE(straight.gradients({}), first);
  straight.save(scratch / "run.safetensors");
  resumed.restore(scratch / "run.safetensors");
  for (int i = 0; i < 3; ++i) straight.step({}), resumed.step({});
  EXPECT_EQ(resumed.weights(), straight.weights());

  const Weights saved = Weights::open(scratch / "run.safetensors");
  Metadata older = saved.metadata();
  older.erase("random_state");
  older["milane_checkpoint"] = "1";
  saveSafetensors(saved.tensors(), scratch / "older.safetensors", older);
  resumed.restore(scratch / "older.safetensors");
  EXPECT_EQ(resumed.weights(), saved.scope("weights").tensors());
}

}  // namespace
}  // namespace milane::test
