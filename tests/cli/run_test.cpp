// `run`, and the other subcommands that reach a device.
#include "cli/command.h"
#include "harness/ane_double.h"
#include "harness/tiny_checkpoint.h"
#include "support/json.h"

namespace milane::test {
namespace {

TEST_F(Command, RunWarnsOnceOfAnFp16Overflow) {
  const std::string halves = scratch.write("halves.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp16, [300]> x) {
      tensor<fp16, [300]> masked = add(x = x, y = fp16(-inf));
      tensor<fp16, [300]> still = add(x = masked, y = x);
      tensor<fp16, [300]> a = square(x = x);
      tensor<fp16, [300]> b = exp(x = x);
    } -> (still, a, b); })");
  const auto warnings = [&](const std::string& path, const Tensor& array) {
    const Outcome outcome =
        milane({"run", path, "--inputs", archive({{"x", array}}), "-o", results}, noAne);
    EXPECT_TRUE(outcome.is(0));
    return outcome.err;
  };
  EXPECT_EQ(warnings(halves, Tensor({300}, std::vector(300, 11.0))), "");
  for (const int place : {0, 299}) {
    std::vector values(300, 1.0);
    values[place] = 256;
    const std::string text = warnings(halves, Tensor({300}, values));
    EXPECT_TRUE(text.starts_with(halves + ":5:")) << text;
    EXPECT_EQ(text.find("[fp16-overflow]"), text.rfind("[fp16-"));
  }
  ASSERT_TRUE(milane({"compile", model, "-o", output}, noAne).is(0));
  const std::string large = archive({{"x", Tensor({1, 2}, std::vector{1.0, 1e5})}});
  EXPECT_TRUE(milane({"run", output, "--inputs", large, "-o", scratch / "out.npz"}, noAne)
                  .is(1, "input 'x' holds 100000"));
}

TEST_F(Command, DoctorExitsWith3WithNoDevice) {
  EXPECT_TRUE(milane({"doctor"}, noAne).is(3, "[no-device]"));
  const Outcome outcome = milane({"doctor", "--format", "json"}, noAne);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_TRUE(JsonNode::parse(outcome.out)["device"].isNull());
  EXPECT_TRUE(milane({"doctor", "--pause", "-1"}, noAne).is(2, "from 0 to 3600"));
}

TEST_F(Command, BenchClaimsNoHardwareThatItLacks) {
  EXPECT_TRUE(milane({"bench", model, "--runs", "2"}, noAne).is(0, "not figures of Neural Engine"));
  EXPECT_TRUE(milane({"bench", model, "--device", "ane"}, noAne).is(3, "[no-device]"));
  EXPECT_TRUE(milane({"bench", model, "--runs", "0"}, noAne).is(2, "--runs"));
}

TEST_F(Command, RunTakesWhatItNeedsAndListsWhatItGives) {
  Words run{"run", model, "--inputs", archive({{"x", x}, {"z", x}}), "-o", results};
  const Outcome outcome = milane(run, noAne);
  EXPECT_TRUE(outcome.is(0, "Ran on cpu"));
  EXPECT_TRUE(outcome.is(0, "y: fp32 [1, 2]"));
  EXPECT_NE(outcome.err.find("warning: the model has no input 'z'"), std::string::npos);
  EXPECT_EQ(loadNpz(results), doubled);
  run.back() = "/dev/stdout";
  EXPECT_EQ(milane(run, noAne).out, contentsOf(results));
  EXPECT_TRUE(milane({"run", model, "-o", results}, noAne).is(1, "the model takes x: fp32 [1, 2]"));
  EXPECT_TRUE(
      milane({"run", model, "--function", "f", "-o", results}, noAne).is(1, "no function 'f'"));
}

TEST_F(Command, RunDoesNotWriteOverItsModel) {
  const std::string inputs = archive({{"x", x}});
  const std::string text = model + "/model.mil";
  for (const std::string& given : {model, text}) {
    EXPECT_TRUE(milane({"run", given, "--inputs", inputs, "-o", text}).is(1, "[output-refused]"));
  }
  EXPECT_EQ(contentsOf(text), canonical);
}

TEST_F(Command, WithoutAnAneItSaysSo) {
  const Outcome outcome = milane({"compile", model, "--target", "m4", "-o", output}, noAne);
  EXPECT_TRUE(outcome.is(0, "Compiled for h16 into 1 step."));
  EXPECT_TRUE(outcome.is(0, "Did not hand"));
  Words run{"run", output, "--inputs", archive({{"x", x}}), "-o", results, "--device", "ane"};
  EXPECT_TRUE(milane(run, noAne).is(3, "[no-device]"));
  EXPECT_FALSE(fs::exists(results));
  run.back() = "cpu";
  EXPECT_TRUE(milane(run, noAne).is(0, "Ran on cpu"));
  EXPECT_EQ(loadNpz(results), doubled);
}

/// The command, with the test double and a cache of its own.
class CommandOnDouble : public Command {
 protected:
  void SetUp() override {
    if (aneDoublePath().empty()) GTEST_SKIP() << "the test double is not built";
  }

  Outcome onDouble(const Words& words, const std::string& faults = {}) const {
    return milane(
        words,
        {"MILANE_ANE_LIBRARY=" + aneDoublePath(), cacheFolder, "MILANE_ANE_DOUBLE_FAULTS=" + faults,
         faults.starts_with("hang") ? "MILANE_ANE_TIMEOUT=1" : "MILANE_ANE_TIMEOUT="});
  }

  Outcome run(const std::string& route, const std::string& faults = {}) const {
    return onDouble({"run", model, "--inputs", archive({{"x", x}}), "-o", results, "--route", route,
                     "--device", "ane"},
                    faults);
  }

  const std::string cacheFolder = "MILANE_CACHE_DIR=" + (scratch / "cache").string();
};

TEST_F(CommandOnDouble, ChoosesARouteUnlessOneIsNamed) {
  EXPECT_TRUE(run("auto").is(0, "client route"));
  EXPECT_TRUE(run("in-memory").is(0, "in-memory route"));
  EXPECT_TRUE(run("auto", "wrong-values=client").is(0, "in-memory route"));
  EXPECT_EQ(loadNpz(results), doubled);
  EXPECT_TRUE(run("client", "missing=sharedConnection").is(3, "no method"));
  const std::string noDirectRoute = "wrong-values=client,wrong-values=in-memory";
  EXPECT_TRUE(run("auto", noDirectRoute).is(0, "coreml route; Core ML plans 1 of 1 op"));
  EXPECT_EQ(loadNpz(results), doubled);
  EXPECT_TRUE(run("auto", noDirectRoute + ",wrong-values=coreml").is(3, "no route"));
  EXPECT_TRUE(run("e5").is(2, "expected auto, client, in-memory or coreml"));
  EXPECT_TRUE(onDouble({"compile", model, "-o", output, "--route", "in-memory"},
                       "missing=hexStringIdentifier")
                  .is(3, "no method"));
}

TEST_F(CommandOnDouble, ListsAndClearsTheCache) {
  EXPECT_TRUE(milane({"cache"}).is(0, "There is no cache"));
  EXPECT_TRUE(onDouble({"cache"}).is(0, "0 programs"));
  EXPECT_FALSE(fs::exists(scratch / "cache"));
  EXPECT_TRUE(run("client").is(0));
  EXPECT_TRUE(run("in-memory").is(0));
  EXPECT_TRUE(onDouble({"cache", "list"}).is(0, "client, in-memory"));
  EXPECT_TRUE(onDouble({"cache", "clear"}).is(0, "Removed 1 program,"));
  EXPECT_TRUE(run("client").is(0));
  EXPECT_TRUE(milane({"cache", "clear"}, {cacheFolder, noAne[0]}).is(0, "Could not ask Apple's"));
  EXPECT_TRUE(onDouble({"cache"}).is(0, "0 programs"));
  EXPECT_TRUE(onDouble({"cache", "burn"}).is(2));
}

TEST_F(CommandOnDouble, ExitsWith3OnABadDayAndLeavesTheCacheUsable) {
  for (const auto& [route, fault, cause] : {
           std::tuple("client", "missing-class=_ANEModel", "no class _ANEModel"),
           {"client", "changed=loadModel:options:qos:error:", "type encoding"},
           {"client", "queue-full", "queue is full"},
           {"client", "hang=compile", "gave no answer"},
           {"in-memory", "hang=load", "gave no answer"},
           {"auto", "hang=run", "gave no answer"},
           {"coreml", "hang=run", "gave no answer"},
           {"coreml", "coreml=cpu", "would do the work elsewhere"},
       }) {
    EXPECT_TRUE(run(route, fault).is(3, cause)) << fault;
    EXPECT_TRUE(run(route).is(0)) << fault;
  }
}

TEST_F(CommandOnDouble, BenchSetsCoreMlBesideTheDirectRoute) {
  const Words bench{"bench", model, "--runs", "3"};
  EXPECT_TRUE(onDouble(bench).is(0, "times as long"));
  EXPECT_TRUE(onDouble(bench, "coreml=load-fails").is(0, "Core ML could not load"));
}

TEST_F(CommandOnDouble, GeneratesTheSimulatorsTokensOnEveryRoute) {
  const TinyCheckpoint tiny("llama");
  ASSERT_TRUE(milane({"compile", tiny.save(), "--context", "32", "--chunk", "4", "--target", "m4",
                      "--no-measure", "-o", output})
                  .is(0));
  const auto generate = [&](const char* device, const char* route) {
    return onDouble({"generate", output, "--tokens", "1,2,3,4,5,6", "--count", "8", "--device",
                     device, "--route", route});
  };
  const std::string expected = generate("sim", "auto").out;
  for (const char* route : {"client", "in-memory", "coreml"}) {
    const Outcome outcome = generate("ane", route);
    EXPECT_TRUE(outcome.is(0, expected));
    EXPECT_NE(outcome.err.find("weights shared by functions, native state"), std::string::npos)
        << outcome.err;
  }
}

TEST_F(CommandOnDouble, EmitsHwxForTheTargetOrChangesNothing) {
  const fs::path hwx = fs::path(output) / "step0-ane.hwx";
  const auto emit = [&](const std::string& chip) {
    return Words{"compile", model, "-o", output, "--target", chip, "--emit-hwx"};
  };
  EXPECT_TRUE(milane(emit("m1"), noAne).is(3, "needs Apple's compiler"));
  EXPECT_FALSE(fs::exists(output));
  for (const auto& [chip, subtype] : {std::pair("m1", 4), std::pair("m4", 7)}) {
    ASSERT_TRUE(onDouble(emit(chip)).is(0, "Wrote 1 .hwx file."));
    EXPECT_EQ(contentsOf(hwx).at(8), subtype);
  }

  const std::string before = contentsOf(hwx) + contentsOf(output + "/manifest.json");
  EXPECT_TRUE(onDouble(emit("m2"), "hwx=bad-status").is(3, "CompilationFailure"));
  EXPECT_TRUE(onDouble(emit("m2"), "hwx=no-callback").is(3, "returned 1"));
  EXPECT_TRUE(onDouble(emit("m2"), "hwx=no-file").is(3, "wrote no .hwx file"));
  EXPECT_TRUE(onDouble(emit("m2"), "missing=stringWithUTF8String:").is(3, "no method"));
  EXPECT_EQ(contentsOf(hwx) + contentsOf(output + "/manifest.json"), before);

  EXPECT_TRUE(onDouble({"run", output, "--inputs", archive({{"x", x}}), "-o", results}).is(0));
  EXPECT_TRUE(onDouble({"compile", model, "-o", output}).is(0));
  EXPECT_FALSE(fs::exists(hwx));
  scratch.write("output/mine.hwx", "");
  EXPECT_TRUE(onDouble(emit("m1")).is(1, "'mine.hwx', which milane did not write"));
}

TEST_F(Command, TheTestDoubleIsNeverReportedAsHardware) {
  if (aneDoublePath().empty()) GTEST_SKIP() << "the test double is not built";
  const Words environment{"MILANE_ANE_LIBRARY=" + aneDoublePath()};
  EXPECT_TRUE(milane({"compile", model, "-o", output}, environment).is(0, "test double"));
  EXPECT_TRUE(milane({"run", output, "--inputs", archive({{"x", x}}), "-o", results}, environment)
                  .is(0, "test double"));
  EXPECT_EQ(loadNpz(results), doubled);
}

TEST_F(CommandOnDouble, RunsAFlexibleModelAtTheShapesOfItsInputs) {
  const std::string flexible = scratch.write("flexible.mil", R"(program(1.3) {
    func main<ios18>(tensor<fp32, [?, 2]> x) {
      tensor<fp32, [?, 2]> y = add(x = x, y = x);
    } -> (y);
  })");
  const auto runOn = [&](const Tensor& input) {
    return onDouble(
        {"run", flexible, "--inputs", archive({{"x", input}}), "-o", results, "--device", "ane"});
  };
  EXPECT_TRUE(runOn(x).is(0, "Ran on ane"));
  EXPECT_EQ(loadNpz(results), doubled);
  EXPECT_TRUE(runOn(x.reshaped({2, 1})).is(1, "[bad-input]"));
}

}  // namespace
}  // namespace milane::test
