#include <cmath>

#include "harness/ane_double.h"
#include "harness/checks.h"
#include "harness/tiny_checkpoint.h"
#include "milane/milane.h"
#include "models/sampling.h"

namespace milane::test {
namespace {

Model compiled(const TinyCheckpoint& tiny, const std::string& members = "",
               Device device = Device::cpu) {
  return compile(Checkpoint(tiny.save(members), {.context = 16, .chunk = 4}),
                 {.device = device, .measures = false});
}

Tokens greedy(const TinyCheckpoint& tiny, Tokens text, int count) {
  for (int i = 0; i < count; ++i) {
    const Row last = tiny.logits(text).back();
    text.push_back(std::ranges::max_element(last) - last.begin());
  }
  return {text.end() - count, text.end()};
}

class LanguageModelOnTheDouble : public AneDoubleTest {};

TEST_F(LanguageModelOnTheDouble, GeneratesFromASavedFolder) {
  const TinyCheckpoint tiny("llama");
  const Scratch scratch;
  compiled(tiny).save(scratch / "out");
  LanguageModel text(Model::open(scratch / "out", {.device = Device::ane}));
  EXPECT_EQ(text.generate(someTokens(6), {.count = 5}), greedy(tiny, someTokens(6), 5));
  EXPECT_EQ(text.length(), 10);
  text.rewind(7);
  EXPECT_EQ(text.generate(Tokens{someTokens(4).back()}, {.count = 3}),
            greedy(tiny, someTokens(4), 3));
}

TEST(LanguageModel, StopsAfterAnEndTokenOrWhenTold) {
  const TinyCheckpoint tiny("llama");
  const Tokens all = greedy(tiny, someTokens(6), 2);
  ASSERT_NE(all[0], all[1]);
  LanguageModel text(compiled(tiny, R"("eos_token_id": [99, )" + std::to_string(all[1]) + "]"));
  EXPECT_EQ(text.generate(someTokens(6), {.count = 9}), all);
  text.reset();
  const auto stop = [](std::int32_t, std::span<const float>) { return false; };
  EXPECT_EQ(text.generate(someTokens(6), {.count = 9, .onToken = stop}), Tokens{all[0]});
}

TEST(LanguageModel, MeasuresPerplexity) {
  const TinyCheckpoint tiny("qwen3");
  const Tokens tokens = someTokens(15);
  const Rows logits = tiny.logits(tokens);
  double likelihood = 1;
  for (int i = 0; i < 14; ++i) {
    double total = 0;
    for (const double logit : logits[i]) total += std::exp(logit);
    likelihood *= std::exp(logits[i][tokens[i + 1]]) / total;
  }
  EXPECT_NEAR(LanguageModel(compiled(tiny)).perplexity(tokens) * std::pow(likelihood, 1.0 / 14), 1,
              2e-3);
}

TEST(LanguageModel, AddsNothingOfWhatItRefuses) {
  LanguageModel text(compiled(TinyCheckpoint("llama")));
  text.feed(someTokens(9));
  EXPECT_TRUE(failsWith([&] { text.feed(someTokens(8)); }, "cache-full"));
  EXPECT_TRUE(failsWith([&] { text.generate(someTokens(2), {.count = 7}); }, "cache-full"));
  EXPECT_TRUE(failsWith([&] { text.feed(Tokens{1, 2, 3, 4, 50}); }, "bad-input", "no 50"));
  EXPECT_TRUE(failsWith([&] { text.feed({}); }, "bad-input", "at least one"));
  EXPECT_TRUE(
      failsWith([&] { text.generate(someTokens(1), {.count = 1, .topP = 2}); }, "bad-option"));
  EXPECT_EQ(text.length(), 9);
  Graph g;
  g.output("y", relu(g.input("x", fp16, {2})));
  EXPECT_TRUE(
      failsWith([&] { LanguageModel{Model(g)}; }, "bad-input", "not compiled from a checkpoint"));
}

TEST(LanguageModel, RefusesAModelThatGivesTooFewLogits) {
  const Model real = compiled(TinyCheckpoint("llama"));
  Graph all;
  all.output("y", relu(all.input("x", fp16, {1})));
  for (const char* name : {"prefill", "decode"}) {
    Graph g = all.function(name);
    const Model function = real.select(name);
    for (const Port& port : function.inputs()) {
      const Value input = port.isState ? g.state(port.name, port.dtype, port.shape)
                                       : g.input(port.name, port.dtype, port.shape);
      if (port.name == "tokens") g.output("logits", reshape(cast(input, "fp16"), {1, 1, -1}));
    }
  }
  LanguageModel text(
      compile(all, {.device = Device::cpu, .measures = false, .metadata = real.metadata()}));
  EXPECT_TRUE(failsWith([&] { text.feed(Tokens{0, 1}); }, "bad-input", "not compiled from"));
  EXPECT_EQ(text.length(), 0);
}

TEST(Sampler, DrawsByTheProbabilitiesThatAreLeft) {
  const std::vector logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
  const auto shares = [&](const GenerateOptions& options) {
    models::Sampler sample(options);
    Row counts(4);
    for (int i = 0; i < 10000; ++i) counts[sample(logits)] += 1e-4;
    return batchOf({counts});
  };
  const auto are = [&](const GenerateOptions& options, const Row& expected) {
    return isClose(shares(options), batchOf({expected}), 0.012);
  };
  EXPECT_TRUE(are({}, {0, 1, 0, 0}));
  EXPECT_TRUE(are({.temperature = 1}, {0.1, 0.4, 0.2, 0.3}));
  EXPECT_TRUE(are({.temperature = 0.5}, {1.0 / 30, 16.0 / 30, 4.0 / 30, 9.0 / 30}));
  EXPECT_TRUE(are({.temperature = 1, .topK = 3}, {0, 4.0 / 9, 2.0 / 9, 3.0 / 9}));
  EXPECT_TRUE(are({.temperature = 1, .topP = 0.5}, {0, 4.0 / 7, 0, 3.0 / 7}));
  EXPECT_EQ(shares({.temperature = 1, .seed = 1}), shares({.temperature = 1, .seed = 1}));
  EXPECT_NE(shares({.temperature = 1, .seed = 1}), shares({.temperature = 1, .seed = 2}));
}

}  // namespace
}  // namespace milane::test
