// What every subcommand shares.
#include <set>

#include "cli/command.h"
#include "milane/ops.h"
#include "milane/write.h"

namespace milane::test {
namespace {

TEST_F(Command, HelpHasExamples) {
  EXPECT_TRUE(milane({"--version"}).is(0, "milane "));
  EXPECT_TRUE(milane({"--help"}).is(0, "Exit status"));
  for (const std::string name :
       {"check", "explain", "fmt", "opt", "compile", "run", "inspect", "doctor", "bench"}) {
    EXPECT_TRUE(milane({name, "--help"}).is(0, "\n  milane " + name + " "));
  }
}

TEST_F(Command, WrongUsageIsStatus2) {
  EXPECT_TRUE(milane({}).is(2, "compile"));
  EXPECT_TRUE(milane({"chek", model}).is(2, "'chek'"));
  EXPECT_TRUE(milane({"check"}).is(2, "MODEL"));
  EXPECT_TRUE(milane({"check", model, "--fast"}).is(2, "--fast"));
  EXPECT_TRUE(milane({"fmt", model, "-o", ""}).is(2, "empty"));
  EXPECT_TRUE(milane({"fmt", model, "-o", output, "extra"}).is(2, "extra"));
  EXPECT_TRUE(milane({"opt", model}).is(2, "--output"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--target", "z80"}).is(2, "z80"));
  EXPECT_TRUE(
      milane({"run", model, "-o", output, "--device", "gpu"}).is(2, "auto, cpu, sim or ane"));
  EXPECT_FALSE(fs::exists(output));
}

TEST_F(Command, NoOptionSwallowsAnotherWord) {
  EXPECT_TRUE(milane({"compile", model, "--output=", "--verify"}).is(2, "--output needs a value"));
  EXPECT_TRUE(milane({"compile", model, "-o", "--verify"}).is(2, "-o needs a value"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "-o", output}).is(2, "--output: At "));
  EXPECT_TRUE(milane({"check", model, "--no-weights=no"}).is(2, "no-weights"));
  EXPECT_TRUE(milane({"check", model, "--target="}).is(2, "--target needs a value"));
  EXPECT_TRUE(milane({"fmt", model, "-o", "-"}).is(2, "write ./-"));
  EXPECT_TRUE(milane({"check", "[a,b]"}).is(1, "[a,b]: error"));
  EXPECT_TRUE(milane({"check", model, "[]", "--no-weights", model}).is(1, "1 of 3 models"));
  EXPECT_TRUE(milane({"check", "run"}).is(1, "run: error"));
  EXPECT_TRUE(milane({"check", "--", "--help"}).is(1, "--help: error"));
  for (const std::string spelling : {"-o", "-o=", "--output="}) {
    EXPECT_TRUE(milane({"fmt", spelling + output, model}).is(0));
    EXPECT_TRUE(fs::remove(output)) << spelling;
  }
}

TEST_F(Command, ThreadCountsAreCheckedAndChangeNoByte) {
  Graph g;
  Value h = g.input("x", fp32, {1, 200, 96});
  h = gelu(linear(layer_norm(h, {.axes = {-1}}), seededTensor(fp32, {600, 96}, 1)));
  h = matmul(h, seededTensor(fp32, {600, 600}, 2)) / 16;
  g.output("y", scaled_dot_product_attention(h, h, h));
  save(g, scratch / "wide");
  const std::string inputs = archive({{"x", seededTensor(fp32, {1, 200, 96}, 3)}});
  const Words run{"run", scratch / "wide", "--inputs", inputs, "-o", results, "--device", "cpu"};
  std::set<std::string> outputs;
  for (const std::string threads : {"1", "2", "5"}) {
    const Words variables{"MILANE_THREADS=" + threads};
    ASSERT_TRUE(milane({"compile", scratch / "wide", "-o", output}, variables).is(0));
    ASSERT_TRUE(milane(run, variables).is(0));
    outputs.insert(contentsOf(results) + contentsOf(output + "/step0-ane/weights/weight.bin"));
  }
  EXPECT_EQ(outputs.size(), 1);
  EXPECT_TRUE(milane(run, {"MILANE_THREADS=none"}).is(1, "MILANE_THREADS must be a number"));
}

}  // namespace
}  // namespace milane::test
