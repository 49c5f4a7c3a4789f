#include <fmt/ranges.h>

#include "command.h"
#include "harness/tiny_checkpoint.h"

namespace milane::test {
namespace {

TEST_F(Command, TakesACheckpointToTokens) {
  const TinyCheckpoint tiny("qwen2");
  const std::string checkpoint = tiny.save();
  ASSERT_TRUE(
      milane({"compile", checkpoint, "--context", "16", "--chunk", "4", "-o", output}).is(0));
  const Tokens prompt = someTokens(6);
  const std::string list = fmt::format("{}", fmt::join(prompt, ","));
  const Outcome made = milane(
      {"generate", output, "--tokens", list, "--count", "3", "--device", "sim", "-o", results});
  const Tensors saved = loadNpz(results);
  Tokens text = saved.at("tokens").values<int>();
  EXPECT_EQ(made.out, fmt::format("{}\n", fmt::join(text, ",")));
  text.insert(text.begin(), prompt.begin(), prompt.end());
  EXPECT_TRUE(
      isClose(batchOf(rowsOf(saved.at("logits"))), batchOf(someOf(tiny.logits(text), 5, 3)), 2e-2));

  const std::string inputs = archive({{"tokens", Tensor({1, 9}, text)}});
  EXPECT_TRUE(milane({"perplexity", output, "--inputs", inputs}).is(0, "Perplexity of 9 tokens: "));
  EXPECT_TRUE(
      milane({"generate", output, "--inputs", inputs, "--count", "9"}).is(1, "[cache-full]"));
  EXPECT_TRUE(
      milane({"generate", output, "--inputs", inputs, "-o", inputs}).is(1, "[output-refused]"));
  EXPECT_TRUE(milane({"generate", output, "--tokens", "1,x"}).is(2, "'x'"));
  EXPECT_TRUE(milane({"generate", checkpoint, "--tokens", "1"}).is(1, "milane compile"));
  EXPECT_TRUE(milane({"compile", checkpoint, "-o", checkpoint}).is(1, "[output-refused]"));
  EXPECT_TRUE(milane({"compile", model, "--context", "16", "-o", output}).is(2, "--context"));

  ASSERT_TRUE(milane({"compile", checkpoint, "--context", "16", "--slide", "2", "--inputs", inputs,
                      "-o", output})
                  .is(0));
  EXPECT_TRUE(milane({"generate", output, "--inputs", inputs, "--count", "30"}).is(0));
}

}  // namespace
}  // namespace milane::test
