#include "tools/doctor/doctor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <tuple>

#include <unistd.h>

#include "harness/ane_double.h"
#include "harness/scratch.h"
#include "milane/read.h"
#include "support/json.h"
#include "tools/doctor/anonymous.h"
#include "tools/doctor/child.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/report.h"

namespace milane::probing {
namespace {

using namespace tools;
using test::ScopedVariable;

bool has(std::string_view text, std::string_view words) { return text.find(words) != text.npos; }

std::vector<Probe> allProbes() {
  std::vector<Probe> all;
  for (const auto& group : {basicProbes(), interleaveProbes(), stateProbes(), ruleProbes()}) {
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
    const Tensors outputs = runProbe(probe, Model(program, {.device = Device::cpu}));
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
    outcomes.emplace("device", Outcome{.detail = "Apple Neural Engine"});
    const auto answer = [&](const Examination& examination, const Setting&) {
      events += examination.name + " ";
      return outcomes[examination.name];
    };
    return runCheckup(machine, setting, only, {answer, [&] { events += "(pause) "; }},
                      [&](std::string_view lines) { text += lines; });
  }

  Machine machine{.system = "macOS", .chip = Chip::m2};
  Setting setting{.route = Route::automatic};
  std::vector<std::string> only;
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
  EXPECT_TRUE(events.starts_with("device route-client route-in-memory route-coreml dispatch "))
      << events;
  EXPECT_TRUE(events.ends_with(" lone-tile (pause) procedures virtual-client chaining ")) << events;
  EXPECT_PRED2(has, events, "concat (pause) gelu attention-mask small-products");
  EXPECT_PRED2(has, events, "ties (pause) ");

  const auto probes = probesIn(checkup);
  for (const Probe& probe : allProbes()) EXPECT_TRUE(probes.contains(probe.name)) << probe.name;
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
  EXPECT_EQ(probesIn(checkup).at("bits-tanh")["verdict"].string(), "skipped");
  EXPECT_FALSE(has(events, "bits-") || has(events, " time-")) << events;
}

TEST_F(DictatedCheckup, GivesUpAfterThreeHangsInARow) {
  for (const char* name : {"ios18-text", "ios16-text", "concat", "gelu", "attention-mask"}) {
    outcomes[name] = {Verdict::hung, "stopped", false};
  }
  const Checkup checkup = run();
  EXPECT_TRUE(events.ends_with(" attention-mask ")) << events;
  EXPECT_EQ(probesIn(checkup).at("chaining")["detail"].string(), "3 probes in a row have hung");
}

TEST_F(DictatedCheckup, LeavesTheUserOutOfApplesErrors) {
  const ScopedVariable home("HOME", "/Volumes/Big Disk/quentin/");
  const ScopedVariable user("USER", "quentin");
  const ScopedVariable temporary("TMPDIR", "/var/folders/zq/k3y5/T/");
  const std::string error =
      R"(Error Domain=com.apple.appleneuralengine.compiler Code=1 "ANECCompile() FAILED" )"
      R"(UserInfo={NSURL=file:///Volumes/Big%20Disk/quentin/a, NSFilePath=/Volumes/Big Disk/quentin/b, )"
      R"(Cache=/private/var/folders/zq/k3y5/T/c, Other=/Users/zelda/d, Owner=Quentins-MacBook})";
  outcomes = {{"dispatch", {Verdict::refused, error, false}},
              {"route-client", {Verdict::failed, error, false}}};
  const Checkup checkup = run();
  EXPECT_PRED2(has, checkup.json,
               "{NSURL=<path>, NSFilePath=<path>, Cache=<path>, Other=<path>, Owner=<user>s-Mac");
  EXPECT_FALSE(has(checkup.json, "uentin")) << checkup.json;
  for (const std::string& published : {checkup.problem.value_or(""), text}) {
    for (const char* secret : {"uentin", "Big", "k3y5", "zelda"}) {
      EXPECT_FALSE(has(published, secret)) << published;
    }
    EXPECT_PRED2(has, published,
                 "file://~/a, NSFilePath=~/b, Cache=/private<tmp>/c, "
                 "Other=/Users/<user>/d, Owner=<user>s-MacBook");
  }
}

TEST_F(DictatedCheckup, TakesTheFirstRouteThatWorksAndPausesAfterEachOther) {
  outcomes = {{"route-client", {Verdict::crashed, "Segmentation fault", false}},
              {"route-in-memory", {Verdict::hung, "stopped", false}}};
  const Checkup checkup = run();
  EXPECT_EQ(checkup.problem, std::nullopt);
  EXPECT_PRED2(has, events, "route-client (pause) route-in-memory (pause) route-coreml dispatch");
  const JsonNode report = JsonNode::parse(checkup.json);
  EXPECT_EQ(report["route"].string(), "coreml");
  EXPECT_EQ(report["routes"].items().at(0)["verdict"].string(), "crashed");
  EXPECT_EQ(report["routes"].items().at(1)["problem"].string(), "stopped");
  EXPECT_PRED2(has, text, "may not show the chip");

  setting.route = Route::inMemory;
  EXPECT_EQ(run().problem, "stopped");
}

TEST_F(DictatedCheckup, RunsOnlyWhatIsAskedForAndWhatThatNeeds) {
  setting.model.path = "/models/a.mil";
  only = {"gelu", "model-time"};
  run();
  EXPECT_TRUE(events.ends_with("weight-file gelu model-compile model-outputs model-time "))
      << events;

  only = {};
  outcomes["model-outputs"] = {.verdict = Verdict::refused, .didLoad = false, .aside = "its name"};
  const Checkup checkup = run();
  EXPECT_TRUE(
      events.ends_with("weight-file model-compile model-outputs (pause) model-package model-plan "))
      << events;
  EXPECT_EQ(probesIn(checkup).at("model-time")["verdict"].string(), "skipped");
  EXPECT_PRED2(has, text, "its name");
  EXPECT_FALSE(has(checkup.json, "its name"));
}

TEST(Doctor, HasOneProbeOrGroupOfEachName) {
  const std::vector<std::string> names = doctorProbeNames();
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
}

TEST(DoctorChild, IsJudgedByHowItEnds) {
  const test::Scratch scratch;
  const ScopedVariable library("MILANE_ANE_LIBRARY", scratch / "absent.so");
  const auto after = [](const std::string& script) {
    return examineInChild({"sh", "-c", script}, "device", {}, std::chrono::seconds(30));
  };
  const Outcome killed = after("echo last words >&2; kill -KILL $$");
  EXPECT_EQ(killed.verdict, Verdict::crashed);
  EXPECT_PRED2(has, killed.detail, "it last said: last words");
  EXPECT_FALSE(killed.didLoad);
  EXPECT_EQ(after("exit 0").verdict, Verdict::crashed);

  // A real answer, to the request that a child gets, among other output.
  const std::string request = scratch / "request";
  after("cat > '" + request + "'");
  const std::string answer = scratch.write("answer", answerDoctor(test::contentsOf(request)));
  const std::string script = "printf noise; cat '" + answer + "'; echo more";
  EXPECT_EQ(after(script).verdict, Verdict::failed);
  EXPECT_PRED2(has, after(script).detail, "absent.so");
  EXPECT_PRED2(has, after(script + "; exit 7").detail, "status 7, after the verdict 'failed'");
  EXPECT_EQ(after("head -c 40 '" + answer + "'").verdict, Verdict::crashed);

  EXPECT_PRED2(has, examineInChild({scratch / "absent"}, "device", {}, {}).detail, "cannot start");
  EXPECT_THROW(answerDoctor("{}"), Error);
}

TEST(Anonymizer, PublishesNoPathAndNoHostName) {
  const Anonymizer anonymous({"/data/Acme, Inc/net.mil"});
  EXPECT_EQ(anonymous.published("at /opt/My Work/x: I/O, 1 / 2 (/data/Acme, Inc/net.mil/a)"),
            "at <path>: I/O, 1 / 2 (<path>)");
  EXPECT_EQ(anonymous.published("no /System/Library/A.framework"),
            "no /System/Library/A.framework");
  std::array<char, 256> host{};
  ASSERT_EQ(gethostname(host.data(), host.size() - 1), 0);
  const std::string hidden = anonymous.published(std::string("on ") + host.data());
  EXPECT_TRUE(hidden == "on <host>" || hidden == "on <user>") << hidden;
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
  const Checkup checkup = doctor({.route = Route::inMemory, .only = {"basic"}});
  EXPECT_EQ(checkup.problem, std::nullopt);
  const JsonNode report = JsonNode::parse(checkup.json);
  EXPECT_EQ(report["route"].string(), "in-memory");
  ASSERT_EQ(report["routes"].items().size(), 3U);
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
  const Checkup checkup = doctor({.only = {"basic"}});
  EXPECT_EQ(checkup.problem, std::nullopt);
  EXPECT_EQ(JsonNode::parse(checkup.json)["route"].string(), "in-memory");
  EXPECT_PRED2(has, doctor({.route = Route::client, .only = {"basic"}}).problem.value_or(""),
               "'dispatch'");
}

TEST_F(DoctorOnDouble, RunsEveryKnownAnswerAndSaysWhoseResultsTheyAre) {
  std::string text;
  const Checkup checkup = doctor({.only = {"interleave", "state", "rule"},
                                  .onText = [&](std::string_view lines) { text += lines; }});
  EXPECT_EQ(checkup.problem, std::nullopt);
  EXPECT_PRED2(has, text, "results of the test double");
  EXPECT_FALSE(JsonNode::parse(checkup.json)["hardware"].boolean());
  const auto probes = probesIn(checkup);
  EXPECT_EQ(probes.size(), allProbes().size());
  const std::set<std::string> refused{"fp32-ports", "pool-width-9", "kernel-width-16"};
  for (const auto& [name, probe] : probes) {
    // The sources disagree on these, so the double may take either side.
    if (probe["group"].string() == "state" || name == "int8-output") continue;
    // The probes ask for IEEE's answers, and the double gives the chip's.
    const bool differs = name == "small-products" || name == "ties";
    EXPECT_EQ(probe["verdict"].string(), refused.contains(name) ? "refused"
                                         : differs              ? "wrong-numbers"
                                                                : "accepted")
        << name;
  }
}

TEST_F(DoctorOnDouble, ReportsApplesAnswersToTheFurtherInterfaces) {
  const std::tuple<std::string, std::string, Verdict, std::string> cases[] = {
      {"procedures", "", Verdict::accepted, ""},
      {"procedures", "wrong-values=client", Verdict::wrongNumbers, "'extra'"},
      {"procedures", "bad-surface", Verdict::failed, "could not run 'extra'"},
      {"procedures", "unsupported", Verdict::refused, "could not compile"},
      {"procedures", "load-fails", Verdict::failed, "could not load"},
      {"chaining", "", Verdict::refused, "code 15"},
      {"chaining", "chain-prepares", Verdict::refused,
       "prepareChaining passed; buffersReady failed: it gave no reason; enqueueSets failed"},
      {"chaining", "missing-class=_ANEBuffer", Verdict::failed, "_ANEBuffer"},
      {"chaining", "changed=validate", Verdict::failed, "validate"},
      {"virtual-client", "", Verdict::refused,
       "virtualClient gave nil; sharedConnection gave nil; new gave nil; init gave nil; "
       "initWithSingletonAccess gave nil"},
      {"virtual-client", "missing=virtualClient", Verdict::refused, "virtualClient failed"},
      {"virtual-client", "virtual-client", Verdict::accepted, "initWithSingletonAccess gave one"}};
  for (const auto& [name, fault, verdict, words] : cases) {
    test::injectAneFaults(fault);
    const Outcome outcome = examinationNamed(name).perform({});
    EXPECT_EQ(nameOf(outcome.verdict), nameOf(verdict)) << fault << ": " << outcome.detail;
    EXPECT_PRED2(has, outcome.detail, words);
  }
  EXPECT_EQ(test::aneCachedPrograms(), 0);
}

}  // namespace
}  // namespace milane::probing
