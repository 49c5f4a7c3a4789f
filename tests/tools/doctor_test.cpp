#include "tools/doctor/doctor.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "harness/ane_double.h"
#include "harness/scratch.h"
#include "milane/read.h"
#include "support/json.h"
#include "tools/doctor/anonymous.h"
#include "tools/doctor/report.h"

namespace milane::probing {
namespace {

using namespace tools;
using test::ScopedVariable;

bool has(std::string_view text, std::string_view words) { return text.find(words) != text.npos; }

std::vector<Probe> allProbes() {
  std::vector<Probe> all;
  for (const auto& group : {basicProbes(), interleaveProbes(), ruleProbes()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

Probe probeNamed(std::string_view name) {
  const std::vector<Probe> all = allProbes();
  return *std::ranges::find(all, name, &Probe::name);
}

std::map<std::string, JsonNode> probesIn(const Checkup& checkup) {
  std::map<std::string, JsonNode> probes;
  for (const JsonNode& probe : JsonNode::parse(checkup.json)["probes"].items()) {
    probes.emplace(probe["name"].string(), probe);
  }
  return probes;
}

// Otherwise a refusal or a wrong number would be the probe's fault, and be taken for a rule.
TEST(Probes, AreCompleteMilWhoseAnswersTheInterpreterShares) {
  std::set<std::string> names;
  for (const Probe& probe : allProbes()) {
    SCOPED_TRACE(probe.name);
    EXPECT_TRUE(names.insert(probe.name).second);
    const auto onWarning = [](const Diagnostic& warning) { ADD_FAILURE() << render(warning); };
    const Program program =
        parse(probe.mil, "probe.mil", {.onWarning = onWarning, .warnsOfDefaults = true});
    const Tensors outputs = Model(program, {.device = Device::cpu}).run(probe.inputs);
    EXPECT_EQ(outputs.size(), probe.expected.size());
    EXPECT_EQ(differenceFrom(probe, outputs), std::nullopt);
    // A device that computes nothing leaves zeros.
    for (const auto& [name, answer] : probe.expected) {
      EXPECT_NE(answer, Tensor::zeros(answer.dtype(), answer.shape()));
    }
  }
}

TEST(Probes, ReachTheDeviceWithNoPassRun) {
  const test::Scratch scratch;
  const std::pair<std::string, std::string> cases[] = {
      {"lone-identity", " = identity(x = x)"},
      {"fp32-ports", "(tensor<fp32, [1, 8, 1, 32]> x)"},
      {"attention-mask", "scaled_dot_product_attention(attn_mask = mask"},
      {"no-build-info", "program(1.3)\n{"},
      {"ios16-text", "program(1.0)"},
      {"weight-file", "BLOBFILE"}};
  for (const auto& [name, words] : cases) {
    saveProbe(probeNamed(name), scratch / name);
    EXPECT_PRED2(has, test::contentsOf(scratch / name / "step0-ane/model.mil"), words);
  }
}

TEST(Probes, TellWrongNumbersAndNan) {
  Probe probe = probeNamed("small-port");
  const ModelOptions onCpu{.device = Device::cpu};
  EXPECT_EQ(examine(probe, onCpu).verdict, Verdict::accepted);
  probe.inputs["x"] = Tensor({1, 1, 1, 1}, std::vector{4.0});
  const Outcome outcome = examine(probe, onCpu);
  EXPECT_EQ(outcome.verdict, Verdict::wrongNumbers);
  EXPECT_EQ(outcome.detail, "1 of 1 elements of 'y' differ; element 0 is 8, not -12");
  EXPECT_TRUE(differenceFrom(probe, {{"y", Tensor({1, 1, 1, 1}, std::vector{std::nan("")})}}));
}

/// A device whose answers the test dictates.
class DictatedCheckup : public testing::Test {
 protected:
  Checkup run() {
    const auto answer = [&](const Probe& probe) {
      events += probe.name + " ";
      return outcomes[probe.name];
    };
    return runCheckup(machine, {answer, [&] { events += "(pause) "; }},
                      [&](std::string_view lines) { text += lines; });
  }

  Machine machine{.system = "macOS", .chip = Chip::m2, .device = "Apple Neural Engine"};
  std::map<std::string, Outcome> outcomes;
  std::string events, text;
};

TEST_F(DictatedCheckup, GoesOnAfterEachKindOfFailureAndPausesAfterThoseThatDidNotLoad) {
  outcomes = {{"concat", {Verdict::refused, "no", false}},
              {"attention-mask", {Verdict::wrongNumbers, "3 differ"}},
              {"ties", {Verdict::failed, "\x1b[2J crashed", false}},
              {"lone-tile", {Verdict::refused, "no", false}}};
  const Checkup checkup = run();
  EXPECT_EQ(checkup.problem, std::nullopt);
  EXPECT_TRUE(JsonNode::parse(checkup.json)["hardware"].boolean());
  EXPECT_TRUE(events.starts_with("dispatch ") && events.ends_with(" lone-tile ")) << events;
  EXPECT_PRED2(has, events, "concat (pause) gelu attention-mask small-products");
  EXPECT_PRED2(has, events, "ties (pause) ");

  const auto probes = probesIn(checkup);
  EXPECT_EQ(probes.size(), allProbes().size());
  EXPECT_EQ(probes.at("attention-mask")["verdict"].string(), "wrong-numbers");
  EXPECT_PRED2(has, probes.at("attention-mask")["meaning"].string(), "The mask is ignored");
  EXPECT_PRED2(has, probes.at("ties")["meaning"].string(), "decides nothing");
  EXPECT_PRED2(has, text, "<U+001B>[2J crashed\n");
  EXPECT_FALSE(has(text, "test double"));
}

TEST_F(DictatedCheckup, BlamesNoRuleWhenTheBasicPathFails) {
  outcomes = {{"padded-rows", {Verdict::wrongNumbers, "9 differ"}},
              {"attention-mask", {Verdict::wrongNumbers, "3 differ"}}};
  const Checkup checkup = run();
  EXPECT_EQ(checkup.problem, "the probe 'padded-rows' did not pass: 9 differ");
  EXPECT_PRED2(has, probesIn(checkup).at("padded-rows")["meaning"].string(), "strides");
  EXPECT_PRED2(has, probesIn(checkup).at("attention-mask")["meaning"].string(), "decides nothing");
}

TEST_F(DictatedCheckup, LeavesTheUserOutOfApplesErrors) {
  const ScopedVariable home("HOME", "/Volumes/Big Disk/quentin/");
  const ScopedVariable user("USER", "quentin");
  const ScopedVariable temporary("TMPDIR", "/var/folders/zq/k3y5/T/");
  const std::string error =
      R"(Error Domain=com.apple.appleneuralengine.compiler Code=1 "ANECCompile() FAILED" )"
      R"(UserInfo={NSURL=file:///Volumes/Big%20Disk/quentin/a, NSFilePath=/Volumes/Big Disk/quentin/b, )"
      R"(Cache=/private/var/folders/zq/k3y5/T/c, Other=/Users/zelda/d, Owner=Quentins-MacBook})";
  outcomes = {{"dispatch", {Verdict::refused, error, false}}};
  machine.routes = {{"client", error}};
  const Checkup checkup = run();
  for (const std::string& published : {checkup.json, checkup.problem.value_or(""), text}) {
    for (const char* secret : {"uentin", "Big", "k3y5", "zelda"}) {
      EXPECT_FALSE(has(published, secret)) << published;
    }
    EXPECT_PRED2(has, published,
                 "file://~/a, NSFilePath=~/b, Cache=/private<tmp>/c, "
                 "Other=/Users/<user>/d, Owner=<user>s-MacBook");
  }
}

TEST(Anonymizer, TakesAShortNameOnlyAsAWord) {
  const ScopedVariable home("HOME", "/");
  const ScopedVariable user("USER", "an");
  EXPECT_EQ(Anonymizer()("/srv/an/an_2 ANECCompile"), "/srv/<user>/<user>_2 ANECCompile");
}

TEST(Doctor, SaysWhyThereIsNoDevice) {
  const test::Scratch scratch;
  const ScopedVariable home("HOME", scratch.path());
  const ScopedVariable library("MILANE_ANE_LIBRARY", scratch / "absent.so");
  const Checkup checkup = doctor();
  EXPECT_PRED2(has, checkup.problem.value_or(""), "~/absent.so");
  EXPECT_FALSE(has(checkup.json, scratch.path().string())) << checkup.json;
  const JsonNode report = JsonNode::parse(checkup.json);
  EXPECT_TRUE(report["device"].isNull());
  EXPECT_FALSE(report["hardware"].boolean());
  EXPECT_TRUE(report["probes"].items().empty());
}

using DoctorOnDouble = test::AneDoubleTest;

TEST_F(DoctorOnDouble, TakesTheRouteThatItIsGiven) {
  const Checkup checkup = doctor({.route = Route::inMemory});
  EXPECT_EQ(checkup.problem, std::nullopt);
  const JsonNode report = JsonNode::parse(checkup.json);
  EXPECT_EQ(report["route"].string(), "in-memory");
  ASSERT_EQ(report["routes"].items().size(), 2U);
  for (const JsonNode& route : report["routes"].items()) EXPECT_TRUE(route["problem"].isNull());
}

TEST_F(DoctorOnDouble, TellsARefusalFromAnotherFailure) {
  const ModelOptions onAne{.device = Device::ane, .route = Route::client};
  const std::tuple<std::string, Verdict, bool> cases[] = {
      {"invalid-text", Verdict::refused, false},
      {"unsupported", Verdict::refused, false},
      {"load-fails", Verdict::failed, false},
      {"bad-surface", Verdict::failed, true},
      {"wrong-values=client", Verdict::wrongNumbers, true}};
  for (const auto& [fault, verdict, didLoad] : cases) {
    test::injectAneFaults(fault);
    const Outcome outcome = examine(probeNamed("dispatch"), onAne);
    EXPECT_EQ(outcome.verdict, verdict) << fault << ": " << outcome.detail;
    EXPECT_EQ(outcome.didLoad, didLoad) << fault;
  }
}

TEST_F(DoctorOnDouble, PassesOverARouteThatGivesWrongNumbers) {
  test::injectAneFaults("wrong-values=client");
  const Checkup checkup = doctor();
  EXPECT_EQ(checkup.problem, std::nullopt);
  EXPECT_EQ(JsonNode::parse(checkup.json)["route"].string(), "in-memory");
  EXPECT_PRED2(has, doctor({.route = Route::client}).problem.value_or(""), "'dispatch'");
}

TEST_F(DoctorOnDouble, RunsEveryProbeAndSaysWhoseResultsTheyAre) {
  std::string text;
  const Checkup checkup = doctor({.onText = [&](std::string_view lines) { text += lines; }});
  EXPECT_EQ(checkup.problem, std::nullopt);
  EXPECT_PRED2(has, text, "results of the test double");
  EXPECT_FALSE(JsonNode::parse(checkup.json)["hardware"].boolean());
  const auto probes = probesIn(checkup);
  EXPECT_EQ(probes.size(), allProbes().size());
  const std::set<std::string> refused{"fp32-ports", "pool-width-9", "kernel-width-16"};
  for (const auto& [name, probe] : probes) {
    // The probes ask for IEEE's answers, and the double gives the chip's.
    const bool differs = name == "small-products" || name == "ties";
    EXPECT_EQ(probe["verdict"].string(), refused.contains(name) ? "refused"
                                         : differs              ? "wrong-numbers"
                                                                : "accepted")
        << name;
  }
}

}  // namespace
}  // namespace milane::probing
