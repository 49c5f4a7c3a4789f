// `milane doctor` with its real children.
#include <map>

#include "cli/command.h"
#include "harness/ane_double.h"
#include "harness/onnx_files.h"
#include "support/json.h"

namespace milane::test {
namespace {

class DoctorCommand : public Command {
 protected:
  void SetUp() override {
    if (aneDoublePath().empty()) GTEST_SKIP() << "the ANE test double is not built here";
  }

  /// The probes of a report that ends with status 0.
  std::map<std::string, JsonNode> probesOf(Words words, const std::string& faults = {}) const {
    words.insert(words.begin(), {"doctor", "--format", "json"});
    fs::create_directories(scratch / "tmp");
    const Outcome outcome = milane(
        words, {"MILANE_ANE_LIBRARY=" + aneDoublePath(), "MILANE_ANE_DOUBLE_FAULTS=" + faults,
                "TMPDIR=" + (scratch / "tmp").string()});
    EXPECT_TRUE(outcome.is(0));
    std::map<std::string, JsonNode> probes;
    for (const JsonNode& probe : JsonNode::parse(outcome.out)["probes"].items()) {
      probes.emplace(probe["name"].string(), probe);
    }
    return probes;
  }
};

TEST_F(DoctorCommand, OutlivesAProbeThatCrashes) {
  const auto probes = probesOf({model, "--only", "chaining,model-outputs"}, "abort=chaining");
  EXPECT_EQ(probes.at("chaining")["verdict"].string(), "crashed");
  EXPECT_NE(probes.at("chaining")["detail"].string().find("aborting"), std::string::npos);
  EXPECT_EQ(probes.at("model-outputs")["verdict"].string(), "accepted");
  for (const auto& left : fs::recursive_directory_iterator(scratch / "tmp")) {
    EXPECT_NE(left.path().filename(), "model.mil") << left.path();
  }
}

TEST_F(DoctorCommand, OutlivesAProbeThatHangs) {
  const auto probes = probesOf({"--only", "chaining", "--timeout", "5"}, "hang=chaining");
  EXPECT_EQ(probes.at("chaining")["verdict"].string(), "hung");
  EXPECT_EQ(probes.at("chaining")["detail"].string(), "it was stopped after 5 seconds");
}

TEST_F(DoctorCommand, HandsItsOptionsToTheChildren) {
  const std::string flexible = scratch.write("fl\xFFxible.mil", R"(program(1.3) {
    func f<ios18>(tensor<fp16, [1, ?]> x) { tensor<fp16, [1, ?]> y = add(x = x, y = x); } -> (y);
    func main<ios18>(tensor<fp16, [3]> a) { tensor<fp16, [3]> b = abs(x = a); } -> (b); })");
  const auto probes = probesOf({flexible, "--function", "f", "--shape", "x=1x40", "--target", "m1",
                                "--only", "bits-split,model-outputs"});
  EXPECT_EQ(probes.at("model-outputs")["figures"]["elements"].integer(), 40);
  EXPECT_EQ(probes.at("bits-split")["verdict"].string(), "differs");
}

TEST_F(DoctorCommand, FixesTheShapesOfAnOnnxFileAsItReadsIt) {
  const std::string file = scratch.write("pool.onnx", poolOfUnknownWidth().bytes());
  const auto probes = probesOf({file, "--shape", "x=1x1x6", "--only", "model-outputs"});
  EXPECT_EQ(probes.at("model-outputs")["figures"]["elements"].integer(), 2);
}

TEST_F(Command, DoctorRefusesWhatItCannotUseBeforeItProbes) {
  EXPECT_TRUE(milane({"doctor", "--only", "nothing"}, noAne).is(2, "'nothing'"));
  EXPECT_TRUE(milane({"doctor", "--only", "model-time"}, noAne).is(2, "MODEL"));
  EXPECT_TRUE(milane({"doctor", "--function", "main"}, noAne).is(2, "MODEL"));
  EXPECT_TRUE(milane({"doctor", output}, noAne).is(1));
  const std::string wrong = archive({{"x", Tensor::zeros(fp32, {5})}});
  EXPECT_TRUE(milane({"doctor", model, "--inputs", wrong}, noAne).is(1, "'x'"));
  EXPECT_TRUE(milane({"doctor", model}, noAne).is(3, "[no-device]"));
}

TEST_F(Command, DoctorHidesTheOptionOfItsChildren) {
  for (const Words& words : {Words{"doctor", "--help"}, Words{"completions", "bash"}}) {
    const Outcome outcome = milane(words);
    EXPECT_TRUE(outcome.is(0, "--only"));
    EXPECT_EQ(outcome.out.find("--child"), std::string::npos);
  }
}

}  // namespace
}  // namespace milane::test
