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

TEST_F(Command, CompressesAndTakesAnAdapter) {
  const TinyCheckpoint tiny("gpt2");
  const std::string checkpoint = tiny.save(), adapter = scratch / "adapter",
                    package = scratch / "a.mlpackage";
  Checkpoint(checkpoint).newAdapter().save(adapter);
  const Outcome made = milane({"compile", checkpoint, "--adapter", adapter, "--target", "m1",
                               "--weights", "palette4,*c_fc=int8", "-o", output});
  for (const char* words : {"palette4          4", "int8              2", "h13 expands int8",
                            "Compression alone", "Estimated time of decode"})
    EXPECT_TRUE(made.is(0, words));
  EXPECT_TRUE(milane({"generate", output, "--tokens", "1,2", "--count", "2"}).is(0));
  EXPECT_TRUE(milane({"compile", checkpoint, "--adapter", adapter, "-o", adapter})
                  .is(1, "[output-refused]"));
  ASSERT_TRUE(milane({"compile", checkpoint, "-o", package}).is(0));
  EXPECT_TRUE(milane({"opt", package, "--weights", "auto", "--tolerance", "0.5", "-o", output})
                  .is(0, "palette4"));
  EXPECT_TRUE(milane({"opt", model, "--weights", "int4", "-o", output}).is(2, "palette4"));
  EXPECT_TRUE(milane({"opt", model, "--weights", "int8", "-o", output}).is(0, "no plain weight"));
}

}  // namespace
}  // namespace milane::test
