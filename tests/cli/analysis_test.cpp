// `graph`, `ranges`, `stats` and `inspect`.
#include "cli/command.h"
#include "support/json.h"

namespace milane::test {
namespace {

TEST_F(Command, GraphWritesDotAndChecksItsOptions) {
  const std::string dot = scratch / "out.dot";
  EXPECT_TRUE(milane({"graph", model, "-o", dot, "--around", "y", "--depth", "0"}).is(0));
  EXPECT_NE(contentsOf(dot).find("<b>add</b>"), std::string::npos);
  EXPECT_EQ(contentsOf(dot).find("<b>relu</b>"), std::string::npos);
  EXPECT_TRUE(milane({"graph", model, "-o", dot, "--depth", "1"}).is(2, "--around"));
  EXPECT_TRUE(milane({"graph", model, "-o", output}).is(2, "FILE.dot or FILE.svg"));
  EXPECT_TRUE(milane({"graph", model, "-o", scratch / "out.svg"}, {"PATH=" + model})
                  .is(1, "install graphviz"));
}

TEST_F(Command, RangesWarnsAndSummarises) {
  EXPECT_TRUE(milane({"ranges", model, "--inputs", archive({{"x", x}}), "--deny-warnings"})
                  .is(0, "No known problem on h13"));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 40000.0})}});
  const Outcome outcome = milane({"ranges", model, "--inputs", large, "--target", "m4"});
  EXPECT_TRUE(outcome.is(0, "40000    65504      1.638x      3  x\n"));
  EXPECT_TRUE(outcome.is(0, "`compile` cures: 1 fp16-overflow at line 5.\n"));
  EXPECT_TRUE(
      outcome.is(0, "y is off by 0% once compiled, and by infinitely much as it is written"));
  EXPECT_TRUE(milane({"ranges", model}).is(1, "'x' is missing"));
}

TEST_F(Command, RangesAndCheckTakeACompiledFolder) {
  const std::string compiled = scratch / "compiled";
  ASSERT_TRUE(milane({"compile", model, "--target", "m4", "-o", compiled}).is(0));
  EXPECT_TRUE(milane({"check", compiled}).is(0, "No errors"));
  EXPECT_TRUE(
      milane({"ranges", compiled, "--inputs", archive({{"x", x}})}).is(0, "y is off by 0%"));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 40000.0})}});
  EXPECT_TRUE(milane({"ranges", compiled, "--inputs", large, "--deny-warnings"})
                  .is(1, "'y' reaches 80000"));
}

TEST_F(Command, TheSimulatorNamesItsChipAndGivesNoChipsTime) {
  const std::string in = archive({{"x", x}});
  EXPECT_TRUE(
      milane({"run", model, "--inputs", in, "-o", output, "--device", "sim", "--target", "m2"})
          .is(0, "Ran on sim (milane's simulator of h14)"));
  EXPECT_TRUE(
      milane({"run", model, "--inputs", in, "-o", output, "--target", "m2"}).is(2, "--device sim"));
  const Outcome timed = milane({"bench", model, "--device", "sim", "--runs", "1"});
  EXPECT_TRUE(timed.is(0, "say nothing of a chip's"));
  EXPECT_EQ(timed.out.find("TFLOPS"), std::string::npos);
}

TEST_F(Command, RunSaysWhereANanArose) {
  const std::string root =
      scratch.write("root.mil", R"(program(1.3) { func main<ios18>(tensor<fp32, [2]> x) {
    tensor<fp32, [2]> r = sqrt(x = x);
    tensor<fp32, [2]> y = add(x = r, y = x); } -> (y); })");
  const std::string in = archive({{"x", Tensor({2}, std::vector{-1.0F, 1.0F})}});
  EXPECT_NE(milane({"run", root, "--inputs", in, "-o", output, "--device", "cpu"})
                .err.find(":2:23: warning: 1 of the 2 elements of 'y' is NaN; the first arose in "
                          "this sqrt [nan-output]"),
            std::string::npos);
}

TEST_F(Command, CheckListsWhatCoreMlWouldRunElsewhere) {
  const std::string mixed =
      scratch.write("mixed.mil", R"(program(1.3) { func main<ios18>(tensor<int32, [2]> i) {
    tensor<fp16, [2, 2]> e = gather(x = tensor<fp16, [2, 2]>([[1, 2], [3, 4]]), indices = i);
    tensor<fp16, [2, 2]> p = matmul(x = e, y = e);
    tensor<fp16, [2, 2]> y = cumsum(x = p); } -> (y); })");
  const Outcome outcome = milane({"check", mixed, "--target", "m4", "--route", "coreml"});
  EXPECT_TRUE(outcome.is(0, "in 2 stretches, with 50% of its work"));
  EXPECT_TRUE(outcome.is(0, "lines 2 to 2: 1 op, 25% of the work\n    an embedding look-up"));
  EXPECT_TRUE(outcome.is(0, "[ane-cumsum]"));
  EXPECT_TRUE(milane({"check", mixed, "--route", "coreml"}).is(2, "--target"));
}

TEST_F(Command, StatsCountsAModelOrItsSteps) {
  EXPECT_TRUE(milane({"stats", model, "--target", "m2"}).is(0, "51 GB/s  borrowed from h13"));
  EXPECT_TRUE(milane({"stats", model, "--format", "sarif"}).is(2, "--format"));
  const std::string flexible = scratch.write("flexible.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [?]> x) { fp16 y = matmul(x = x, y = x); } -> (y); })");
  const auto json = [&](Words words) {
    words.insert(words.end(), {"--format", "json"});
    return JsonNode::parse(milane(words).out);
  };
  EXPECT_TRUE(milane({"stats", flexible}).is(0, " unknown\n"));
  EXPECT_TRUE(json({"stats", flexible})["total"]["multiply_accumulates"].isNull());
  EXPECT_EQ(json({"stats", flexible, "--shape", "x=7"})["total"]["multiply_accumulates"].integer(),
            7);

  const std::string mixed = scratch.write("mixed.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [2, 2]> x) {
      tensor<fp16, [2, 2]> a = matmul(x = x, y = x);
      tensor<int32, [2, 2]> b = argsort(x = a);
      tensor<fp16, [2, 2]> c = cast(x = b, dtype = string("fp16"));
      tensor<fp16, [2, 2]> y = matmul(x = c, y = c);
    } -> (y); })");
  ASSERT_TRUE(milane({"compile", mixed, "-o", output, "--target", "m4"}, noAne).is(0));
  EXPECT_TRUE(milane({"stats", output}).is(0, "0.194 ms  for the ANE steps only"));
  const JsonNode folder = json({"stats", output});
  EXPECT_EQ(folder["target"].string(), "h16");
  EXPECT_EQ(folder["total"]["port_padding_bytes"].integer(), 4 * 2 * 60);
  EXPECT_TRUE(folder["steps"].items().at(1)["estimated_seconds"].isNull());
  EXPECT_TRUE(milane({"stats", output, "--shape", "x=1x2"}).is(1, "not compiled for x=1x2"));
}

TEST_F(Command, InspectsWhatCompileWrote) {
  ASSERT_TRUE(milane({"compile", model, "-o", output}, noAne).is(0));
  EXPECT_TRUE(milane({"inspect", output}).is(0, "Compiled folder"));
  EXPECT_TRUE(milane({"inspect", scratch.write("a.hwx", "\xCE\xFA\xEF\xBE")}).is(1, "the header"));
}

}  // namespace
}  // namespace milane::test
