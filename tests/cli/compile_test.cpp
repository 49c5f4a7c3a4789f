// `opt` and `compile`.
#include "cli/command.h"

namespace milane::test {
namespace {

TEST_F(Command, ChoosesListsPrintsAndTimesPasses) {
  EXPECT_TRUE(milane({"opt", "--list-passes"}).is(0, "\nlayout "));
  EXPECT_TRUE(milane({"opt", model, "-o", output, "--passes", "merge,fuss"}).is(2, "'fuss'"));
  const Outcome outcome = milane({"opt", "--passes", "merge,dead-code", model, "-o", output,
                                  "--print-after", "merge", "--time-passes"});
  EXPECT_TRUE(outcome.is(0, "// After merge\n" + std::string(canonical) + "\nPass "));
  EXPECT_TRUE(outcome.is(0, "\ndead-code        1 "));
  EXPECT_EQ(contentsOf(output + "/model.mil").find("unused"), std::string::npos);
}

TEST_F(Command, SaysWhatForcedACpuStep) {
  const std::string sorting = variant("tensor<fp32, [1, 2]> y = add(x = x, y = x)",
                                      "tensor<int32, [1, 2]> y = argsort(x = x)");
  EXPECT_TRUE(milane({"compile", sorting, "-o", output}).is(0, "[1, 2])\n      line 5: "));
  const Outcome refused = milane({"compile", sorting, "-o", results, "--ane-only"});
  EXPECT_TRUE(refused.is(1, "variant.mil:5:"));
  EXPECT_TRUE(refused.is(1, "[ane-"));
  EXPECT_FALSE(fs::exists(results));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--ane-only"}).is(0, "1 step"));
}

TEST_F(Command, CompileEndsWithItsCuresAndEachOutputsError) {
  EXPECT_TRUE(milane({"compile", model, "-o", output})
                  .is(0, "4 sets of made-up inputs:\n  y is off by 0.0"));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 40000.0})}});
  const Outcome cured =
      milane({"compile", model, "-o", output, "--inputs", large, "--inputs", large});
  EXPECT_TRUE(cured.is(0, "to stay within fp16:\n    y (line 5)\n"));
  EXPECT_TRUE(cured.is(0, "2 sets of your inputs"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--keep-fp32", "y"}).is(0, "[kept-in-fp32]"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--tolerance", "2%"}).is(2, "such as 0.02"));
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--no-measure", "--inputs", large})
                  .is(2, "--inputs"));
}

TEST_F(Command, CompileWritesNothingIfTheAnswerChanges) {
  const std::string third = archive({{"x", Tensor({1, 2}, std::vector{1.0 / 3, 0.1})}});
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--inputs", third, "--tolerance", "1e-6"})
                  .is(1, "[answer-changed]"));
  EXPECT_FALSE(std::filesystem::exists(output));
}

TEST_F(Command, VerifiesPasses) {
  EXPECT_TRUE(milane({"compile", model, "-o", output, "--verify"}).is(0, "on seeded inputs"));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 40000.0})}});
  EXPECT_TRUE(milane({"opt", model, "-o", output, "--verify", "--inputs", large}).is(0, "given"));
  EXPECT_TRUE(
      milane({"compile", model, "-o", output, "--verify", "--no-measure", "--inputs", large})
          .is(1, ":5:34: error: after pass 'fp16', 'y' has inf where it had 80000"));
  EXPECT_TRUE(milane({"opt", model, "-o", output, "--inputs", large}).is(2, "--verify"));
}

TEST_F(Command, VerifyingWarnsOfAMisspeltInput) {
  const Outcome outcome =
      milane({"opt", model, "-o", output, "--verify", "--inputs", archive({{"xx", x}})});
  EXPECT_TRUE(outcome.is(0, "Verified"));
  EXPECT_NE(outcome.err.find("the model has no input 'xx'"), std::string::npos) << outcome.err;
}

TEST_F(Command, FixesFlexibleShapes) {
  const std::string flexible = scratch.write("flexible.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [?, 2]> x, tensor<fp16, [?]> z)
        [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>>(
            (("DefaultShapes", {{"x", [3, 2]}})))] {
      tensor<int32, [2]> sizes = shape(x = x);
      tensor<int32, [2]> turned = reverse(x = sizes);
      tensor<fp16, [?, ?]> flat = reshape(x = x, shape = turned);
      tensor<fp16, [?, ?]> y = add(x = flat, y = z);
    } -> (y);
  })");
  const auto compile = [&](const Words& shapes) {
    Words words{"compile", flexible, "-o", output};
    for (const std::string& shape : shapes) words.insert(words.end(), {"--shape", shape});
    return milane(words);
  };
  EXPECT_TRUE(compile({"z=3"}).is(0, "0 ane (x: fp16 [3, 2], z: fp16 [3]) -> (y: fp16 [2, 3])"));
  EXPECT_TRUE(compile({"z=1", "x=5x2"}).is(0, "-> (y: fp16 [2, 5])"));
  EXPECT_NE(compile({}).err.find("--shape z=128"), std::string::npos);
  EXPECT_NE(compile({}).err.find("[flexible-input]"), std::string::npos);
  EXPECT_TRUE(compile({"z=4"}).is(1, ":8:"));
  EXPECT_TRUE(compile({"x=5x3"}).is(1, "cannot be fixed to [5, 3] [bad-option]"));
  EXPECT_TRUE(compile({"w=1"}).is(1, "the model takes x and z"));
  for (const char* bad : {"x", "x=", "x=1x", "x=-1x2", "x=1,2", "=1"}) {
    EXPECT_TRUE(compile({bad}).is(2, "NAME=1x128")) << bad;
  }
}

TEST_F(Command, OptWritesAModelButNotOverItsInput) {
  EXPECT_TRUE(milane({"opt", model, "-o", output}).is(0));
  EXPECT_TRUE(milane({"check", output}).is(0));
  EXPECT_EQ(contentsOf(output + "/model.mil").find("unused"), std::string::npos);
  EXPECT_TRUE(milane({"opt", model, "-o", model}).is(1, "[output-refused]"));
  EXPECT_TRUE(milane({"compile", model, "-o", model}).is(1, "[output-refused]"));
  EXPECT_EQ(contentsOf(model + "/model.mil"), canonical);
}

TEST_F(Command, WritesAndTakesPackages) {
  const std::string first = scratch / "first.mlpackage";
  const std::string second = scratch / "second.mlpackage/";
  EXPECT_TRUE(milane({"opt", model, "-o", first}).is(0));
  EXPECT_TRUE(milane({"fmt", first}).is(0, "add(x = x, y = x)"));
  EXPECT_TRUE(milane({"fmt", first, "--in-place"}).is(1, "found an .mlpackage"));
  EXPECT_TRUE(milane({"compile", first, "-o", second}).is(0, "one program"));
  EXPECT_TRUE(milane({"compile", first, "-o", second, "--emit-hwx"}).is(2, "compiled folder"));
  EXPECT_TRUE(milane({"compile", first, "-o", output}, noAne).is(0, "1 step"));
  EXPECT_TRUE(milane({"run", second, "--inputs", archive({{"x", x}}), "-o", results}, noAne).is(0));
  EXPECT_EQ(loadNpz(results), doubled);
}

TEST_F(Command, CompileTakesAnInterleaveFactor) {
  for (const char* factor : {"0", "5", "16", "-1", "2.0", "two", ""}) {
    EXPECT_TRUE(
        milane({"compile", model, "-o", output, "--interleave", factor}).is(2, "--interleave"))
        << factor;
  }
  EXPECT_FALSE(fs::exists(output));

  const std::string image = scratch.write("image.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp32, [2, 1, 1]> x) {
      tensor<fp32, [2, 1, 1]> y = add(x = x, y = x);
    } -> (y); })");
  EXPECT_TRUE(milane({"compile", image, "-o", output, "--interleave", "8"}, noAne).is(0));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, R"("interleave": 8)",
                      contentsOf(output + "/manifest.json"));
  EXPECT_TRUE(milane({"check", output + "/step0-ane", "--deny-warnings"}).is(0));
  const std::string inputs = archive({{"x", x.reshaped({2, 1, 1})}});
  EXPECT_TRUE(milane({"run", output, "--inputs", inputs, "-o", results, "--device", "cpu"}).is(0));
  EXPECT_EQ(loadNpz(results), (Tensors{{"y", doubled.at("y").reshaped({2, 1, 1})}}));
}

TEST_F(Command, PatternsAreTracedAndSwitchedOffByName) {
  const std::string file = scratch.write("fill.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp32, [2]> x) {
      tensor<fp32, [2]> same = identity(x = x);
      tensor<int32, [9]> y = range_1d(start = int32(0), end = int32(9), step = int32(1));
      tensor<fp32, [2]> z = relu(x = same);
    } -> (y, z);
  })");
  const auto traceOf = [&](Words words) {
    words.insert(words.begin(), {"opt", file, "-o", output});
    return milane(words).out;
  };
  const std::string dropped = file + ":3: simplify: drop-identity\n";
  const std::string folded = file + ":4: simplify: fold\n";
  EXPECT_EQ(traceOf({"--trace-patterns", "all"}), dropped + folded);
  EXPECT_EQ(traceOf({"--trace-patterns", "fold"}), folded);
  EXPECT_EQ(traceOf({"--trace-patterns", "all", "--disable-patterns", "drop-identity"}), folded);
  EXPECT_NE(contentsOf(output + "/model.mil").find("identity("), std::string::npos);
  EXPECT_EQ(traceOf({"--trace-patterns", "all", "--set", "folded-elements=8"}), dropped);
  EXPECT_NE(contentsOf(output + "/model.mil").find("range_1d("), std::string::npos);

  EXPECT_TRUE(milane({"opt", "--list-passes"}).is(0, "--set unrolled-steps=64"));
  EXPECT_TRUE(milane({"opt", "--list-passes"}).is(0, "drop-identity"));
  EXPECT_TRUE(milane({"opt", file, "-o", output, "--disable-patterns", "fol"}).is(2, "'fol'"));
  EXPECT_TRUE(milane({"opt", file, "-o", output, "--set", "steps=1"}).is(2, "'steps'"));
  EXPECT_TRUE(milane({"opt", file, "-o", output, "--set", "unrolled-ops"}).is(2, "NAME=NUMBER"));
}

}  // namespace
}  // namespace milane::test
