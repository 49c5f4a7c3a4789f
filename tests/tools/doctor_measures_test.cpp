// The doctor's comparisons with the simulator, with the estimate and with Core ML's plan.
#include <algorithm>
#include <set>
#include <utility>

#include "harness/ane_double.h"
#include "harness/scratch.h"
#include "ir/eval/known_values.h"
#include "ir/schema/op_table.h"
#include "milane/npz.h"
#include "milane/read.h"
#include "milane/statistics.h"
#include "support/diagnostics.h"
#include "support/json.h"
#include "target/sim/methods.h"
#include "tools/doctor/arithmetic.h"
#include "tools/doctor/comparison.h"
#include "tools/doctor/packages.h"
#include "tools/doctor/probe_text.h"
#include "tools/doctor/telling_inputs.h"
#include "tools/doctor/timing.h"

namespace milane::probing {
namespace {

using target::sim::Fidelity;
using target::sim::Method;

bool mentions(std::string_view text, std::string_view words) {
  return text.find(words) != text.npos;
}

constexpr Chip everyChip[] = {Chip::h13, Chip::h14, Chip::h15, Chip::h16, Chip::h17, Chip::h18};

TEST(DoctorArithmetic, HasAProbeForEveryOpThatIsFittedOrAssumed) {
  std::set<std::pair<const Method*, ir::Op>> probed;
  for (const ArithmeticProbe& probe : arithmeticProbes()) {
    SCOPED_TRACE(probe.name);
    const Program program = probe.make().program;
    for (const ir::Operation& op : program.module().function().body) {
      for (const Chip chip : everyChip) probed.emplace(target::sim::methodFor(op, chip), op.kind());
    }
  }
  std::set<ir::Op> named;
  for (const Method& method : target::sim::allMethods()) {
    if (!method.applies) named.insert(method.ops.begin(), method.ops.end());
    if (std::ranges::count(method.fidelity, Fidelity::exact) == std::ssize(everyChip)) continue;
    for (const ir::Op op : method.ops) {
      EXPECT_TRUE(probed.contains({&method, op})) << toString(op) << " " << method.when;
    }
  }
  // The last method takes all the rest. Of those, the chip gets only the ones that milane trusts.
  int others = 0;
  for (const ir::Op op : ir::OpTable::ops()) {
    const ir::OpDef& def = *ir::OpTable::get().versions(op).back();
    const bool takesNoFloat = op == ir::Op::logical_not;
    if (named.contains(op) || !def.isTrustedOnAne || def.movesElements || def.isCompressed ||
        def.readsOnlyType || op == ir::Op::cast || takesNoFloat) {
      continue;
    }
    ++others;
    EXPECT_TRUE(probed.contains({&target::sim::allMethods().back(), op})) << toString(op);
  }
  EXPECT_GT(others, 30);
}

TEST(DoctorArithmetic, CountsStepsAcrossZeroAndBeyondInfinity) {
  EXPECT_EQ(ulpBetween(0x3C00, 0x3C03), 3);
  EXPECT_EQ(ulpBetween(0x0000, 0x8000), 1);
  EXPECT_EQ(ulpBetween(0x8001, 0x0001), 3);
  EXPECT_EQ(ulpBetween(0xFBFF, 0xFC00), 1);
}

TEST(DoctorArithmetic, KeepsABoundedSpreadOfDifferencesWithTheLargest) {
  const Tensor x = everyHalf();
  const std::vector<Port> ports{{"y", fp16, x.shape()}};
  const Tensors inputs{{"x", x}};
  const auto ones = tabulate(x.shape(), [](std::int64_t) { return 1; });
  const auto chip = tabulate(x.shape(), [](std::int64_t i) { return i == 7 ? 2 : 1 + 0x1p-10; });
  EXPECT_EQ(compareOutputs(ports, {{"y", x}}, {{"y", x}}).verdict, Verdict::accepted);

  const Outcome outcome = compareOutputs(ports, {{"y", chip}}, {{"y", ones}}, &inputs);
  EXPECT_EQ(outcome.verdict, Verdict::differs);
  EXPECT_EQ(outcome.detail,
            "65536 of 65536 elements differ from the simulator's, by up to 1024 ulp");
  const JsonNode samples = JsonNode::parse(outcome.figures)["outputs"].items().at(0)["samples"];
  EXPECT_TRUE(samples["places"].string().starts_with("0 7 257 "));
  EXPECT_TRUE(samples["inputs"]["x"].string().starts_with("0000 0007 0101 "));
  EXPECT_TRUE(samples["chip"].string().starts_with("3c01 4000 3c01 "));
  EXPECT_EQ(samples["simulator"].string().size(), 5 * mostSamples - 1);

  EXPECT_EQ(compareOutputs(ports, {{"y", chip}}, {{"y", ones}}).figures,
            R"({"elements":65536,"differing":65536,"largest_ulp":1024,"outputs":[)"
            R"({"elements":65536,"differing":65536,"largest_ulp":1024}]})");
}

TEST(DoctorArithmetic, ComparesOtherTypesAndShapes) {
  const std::vector<Port> ports{{"y", fp32, {2}}};
  const auto detail = [&](const Tensor& chip, const Tensor& simulator) {
    return compareOutputs(ports, {{"y", chip}}, {{"y", simulator}}).detail;
  };
  EXPECT_EQ(detail(Tensor({2}, std::vector{1, 9}), Tensor({2}, std::vector{1, 4})),
            "1 of 2 elements differ from the simulator's, by up to 5 ulp");
  EXPECT_EQ(detail(Tensor({2}, std::vector{2048.F, 1.F}), Tensor({2}, std::vector{2052.F, 1.F})),
            "1 of 2 elements differ from the simulator's, by up to 2 ulp");
  EXPECT_EQ(detail(Tensor::zeros(fp32, {3}), Tensor::zeros(fp32, {2})),
            "output 0 has the shape [3], not [2]");
}

TEST(DoctorTimes, HaveProgramsThatAreBoundByWhatTheySay) {
  for (const TimedProgram& timed : timedPrograms()) {
    const Program program = timed.make(false);
    for (const Chip chip : everyChip) {
      const Estimate estimate = statistics(program, {.target = chip}).estimate.value();
      const std::map<std::string, double> parts{{"dispatch", estimate.dispatch},
                                                {"arithmetic", estimate.arithmetic},
                                                {"weights", estimate.weights},
                                                {"activations", estimate.activations}};
      EXPECT_GT(parts.at(timed.bound), estimate.total() / 2) << timed.name << toString(chip);
    }
  }
}

TEST(DoctorPlans, AreComparedOpByOpInBothDirections) {
  using enum coreml::Processor;
  const Diagnostic cause = makeError({}, Code::keptInFp32, "it is fp32");
  const std::vector<tools::PredictedOp> predicted{
      {"stays", {}}, {"leaves", cause}, {"secret", {}}, {"odd", cause}};
  coreml::ComputePlan plan{{{"conv", "stays", ane}, {"mod", "leaves", cpu}, {"cast", "new", cpu}}};
  EXPECT_EQ(comparePlans(plan, predicted).verdict, Verdict::accepted);
  EXPECT_EQ(comparePlans({{{"conv", "renamed", ane}}}, predicted).verdict, Verdict::failed);

  plan.ops.push_back({"relu", "secret", cpu});
  plan.ops.push_back({"tan", "odd", ane});
  const Outcome outcome = comparePlans(plan, predicted);
  EXPECT_EQ(outcome.verdict, Verdict::differs);
  EXPECT_PRED2(mentions, outcome.aside, "relu 'secret' is on the cpu; milane expected the ane");
  EXPECT_PRED2(mentions, outcome.aside, "tan 'odd' is on the ane; milane expected it to leave");
  EXPECT_PRED2(mentions, outcome.figures, R"({"op":"relu","core_ml":"cpu","rule":null,"count":1})");
  EXPECT_FALSE(mentions(outcome.figures + outcome.detail, "secret"));
}

class DoctorMeasuresOnDouble : public test::AneDoubleTest {
 protected:
  static Outcome perform(std::string_view name, Chip chip = Chip::h16) {
    return examinationNamed(name).perform({.chip = chip});
  }

  std::map<std::string, JsonNode> examineModel(const tools::DoctorModel& model) {
    json = tools::doctor({.model = model, .onText = [&](auto lines) { text += lines; }}).json;
    std::map<std::string, JsonNode> probes;
    for (const JsonNode& probe : JsonNode::parse(json)["probes"].items()) {
      if (probe["group"].string() == "model") probes.emplace(probe["name"].string(), probe);
    }
    return probes;
  }

  test::Scratch scratch;
  const std::filesystem::path model = scratch.write("acme/unreleased.mil", R"(program(1.3)
    [buildInfo = dict<string, string>({{"owner", "acme"}})] {
    func other<ios18>(tensor<fp16, [4]> z) { tensor<fp16, [4]> w = abs(x = z); } -> (w);
    func score<ios18>(state<tensor<fp16, [1, 8]>> hoard, tensor<fp16, [1, 8, ?, 32]> salary) {
      tensor<fp16, [1, 8, ?, 32]> doubled = add(x = salary, y = salary);
      tensor<fp16, [1, 8, ?, 32]> bonus = tanh(x = doubled);
      tensor<fp16, [1, 8]> before = read_state(input = hoard);
      tensor<fp16, [1, 8]> after = add(x = before, y = fp16(0x1p+0));
      write_state(data = after, input = hoard);
    } -> (bonus); })");
  std::string json, text;
};

TEST_F(DoctorMeasuresOnDouble, FindTheChipThatTheSimulatorPlays) {
  for (const ArithmeticProbe& probe : arithmeticProbes()) {
    const Outcome outcome = perform(probe.name);
    EXPECT_EQ(nameOf(outcome.verdict), "accepted") << probe.name << ": " << outcome.detail;
  }
}

TEST_F(DoctorMeasuresOnDouble, NoticeAnotherChip) {
  const std::pair<const char*, const char*> cases[] = {
      {"h13", "bits-conv-w8"}, {"h13", "bits-split"}, {"h14", "bits-mul"}, {"h14", "bits-square"}};
  for (const auto& [played, name] : cases) {
    const test::ScopedVariable chip("MILANE_ANE_DOUBLE_CHIP", played);
    EXPECT_EQ(nameOf(perform(name).verdict), "differs") << name;
    EXPECT_EQ(nameOf(perform(name, parseChip(played)).verdict), "accepted") << name;
  }
}

TEST_F(DoctorMeasuresOnDouble, SkipARecordedRefusalAndReportAnyOther) {
  EXPECT_EQ(perform("bits-sin", Chip::h13).verdict, Verdict::skipped);
  EXPECT_EQ(test::aneCachedPrograms(), 0);
  test::injectAneFaults("unsupported");
  EXPECT_EQ(perform("bits-sin").verdict, Verdict::refused);
}

TEST_F(DoctorMeasuresOnDouble, SayThatTheTimesMeanNothing) {
  for (const TimedProgram& timed : timedPrograms()) {
    const Outcome outcome = perform(timed.name);
    EXPECT_PRED2(mentions, outcome.detail, "these times mean nothing");
    const JsonNode figures = JsonNode::parse(outcome.figures);
    EXPECT_DOUBLE_EQ(figures["ratio"].number(),
                     figures["median_seconds"].number() / figures["estimated_seconds"].number());
  }
}

TEST_F(DoctorMeasuresOnDouble, RunAndPlanAPackage) {
  const Outcome run = perform("package-run");
  EXPECT_EQ(run.verdict, Verdict::accepted) << run.detail;
  const Outcome plan = perform("package-plan");
  ASSERT_EQ(plan.verdict, Verdict::accepted) << plan.detail;
  EXPECT_EQ(JsonNode::parse(plan.figures)["compared"].integer(), 4);

  test::injectAneFaults("wrong-values=coreml");
  EXPECT_EQ(perform("package-run").verdict, Verdict::wrongNumbers);
  test::injectAneFaults("missing-class=MLComputePlan");
  EXPECT_EQ(perform("package-plan").verdict, Verdict::skipped);
}

TEST_F(DoctorMeasuresOnDouble, ExamineAModelAndPublishNothingOfIt) {
  saveNpz({{"salary", smallIntegers({1, 8, 3, 32})}}, scratch / "payroll.npz");
  const tools::DoctorModel given{model, scratch / "payroll.npz", "score"};
  auto probes = examineModel(given);
  ASSERT_EQ(probes.size(), 5U);
  for (const auto& [name, probe] : probes) {
    EXPECT_EQ(probe["verdict"].string(), "accepted") << name << "\n" << text;
  }
  EXPECT_EQ(probes.at("model-outputs")["figures"]["elements"].integer(), 8 * 3 * 32 + 8);
  EXPECT_GT(probes.at("model-plan")["figures"]["compared"].integer(), 0);

  test::injectAneFaults("wrong-values=client,wrong-values=in-memory,wrong-values=coreml");
  probes = examineModel(given);
  EXPECT_EQ(probes.at("model-outputs")["verdict"].string(), "differs");
  EXPECT_PRED2(mentions, text, "'bonus': ");
  for (const char* secret :
       {"acme", "unreleased", "payroll", "salary", "bonus", "hoard", "score", "samples", "/"}) {
    EXPECT_FALSE(mentions(json, secret)) << secret << "\n" << json;
  }
}

TEST_F(DoctorMeasuresOnDouble, ExamineACompiledFolderButMakeNoPackageOfIt) {
  const InputShapes shapes{{"salary", {1, 8, 2, 32}}};
  compile(load(model), {.device = Device::cpu, .shapes = shapes}).save(scratch / "compiled");
  const auto probes = examineModel({.path = scratch / "compiled", .function = "score"});
  EXPECT_EQ(probes.at("model-outputs")["figures"]["elements"].integer(), 8 * 2 * 32 + 8);
  EXPECT_EQ(probes.at("model-time")["verdict"].string(), "accepted") << text;
  EXPECT_EQ(probes.at("model-package")["verdict"].string(), "skipped");
  EXPECT_EQ(probes.at("model-plan")["verdict"].string(), "skipped");
}

TEST_F(DoctorMeasuresOnDouble, PublishOnlyTheCodeOfMilanesOwnError) {
  const auto probes =
      examineModel({.path = model, .function = "score", .shapes = {{"salary", {7, 7}}}});
  EXPECT_EQ(probes.at("model-compile")["verdict"].string(), "failed");
  EXPECT_EQ(probes.at("model-outputs")["verdict"].string(), "skipped");
  EXPECT_PRED2(mentions, text, "salary");
  EXPECT_FALSE(mentions(json, "salary")) << json;
}

}  // namespace
}  // namespace milane::probing
