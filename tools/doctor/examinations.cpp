#include "tools/doctor/examinations.h"

#include <utility>

#include "runtime/ane/machine.h"
#include "runtime/ane/route_model.h"
#include "support/diagnostics.h"
#include "tools/doctor/arithmetic.h"
#include "tools/doctor/client_probes.h"
#include "tools/doctor/examine.h"
#include "tools/doctor/packages.h"
#include "tools/doctor/timing.h"
#include "tools/doctor/user_model.h"

namespace milane::probing {
namespace {

std::vector<Examination> withKnownAnswers(const std::vector<Probe>& probes) {
  std::vector<Examination> examinations;
  for (const Probe& probe : probes) {
    const auto perform = [probe](const Setting& setting) {
      return examine(probe, {.device = Device::ane, .route = setting.route}, setting.scratch);
    };
    examinations.push_back(
        {probe.name, probe.question, perform, {probe.ifAccepted, probe.ifRefused, probe.ifWrong}});
  }
  return examinations;
}

}  // namespace

std::vector<Group> allGroups() {
  // Those that are likely to be refused, or to upset Apple's services, come late.
  return {{"basic", "The basic path", withKnownAnswers(basicProbes())},
          {"arithmetic", "The chip against the simulator", arithmeticExaminations()},
          {"time", "Times against the estimate", timeExaminations()},
          {"package", "Packages under Core ML", packageExaminations()},
          {"interleave", "Interleaved ports", withKnownAnswers(interleaveProbes())},
          {"state", "States, positions and indices", withKnownAnswers(stateProbes())},
          {"rule", "Disputed rules", withKnownAnswers(ruleProbes())},
          {"interface", "Further private interfaces", clientExaminations()},
          {"model", "Your model", modelExaminations()}};
}

Examination deviceExamination() {
  return {"device", "Is there a Neural Engine?", [](const Setting&) {
            return outcomeOf([](bool&) -> Outcome {
              if (const auto problem = whyNoAne()) return {Verdict::failed, *problem};
              return {Verdict::accepted, tools::aneDescription()};
            });
          }};
}

Examination routeExamination(Route route) {
  return {fmt::format("route-{}", toString(route)), "Does this route give a known answer?",
          [route](const Setting&) {
            const auto problem = tools::whyNoRoute(route);
            return problem ? Outcome{Verdict::failed, *problem, false} : Outcome{};
          }};
}

Examination examinationNamed(std::string_view name) {
  if (Examination device = deviceExamination(); device.name == name) return device;
  for (const Route route : ane::allRoutes) {
    if (Examination test = routeExamination(route); test.name == name) return test;
  }
  for (Group& group : allGroups()) {
    for (Examination& examination : group.examinations) {
      if (examination.name == name) return std::move(examination);
    }
  }
  fail({}, Code::badOption, "the doctor has no probe '{}'", name);
}

std::string meaningOf(const Readings& readings, Verdict verdict) {
  const auto predicted = [](const std::string& meaning) {
    return meaning.empty() ? "No published record predicts this. Please report it." : meaning;
  };
  switch (verdict) {
    case Verdict::accepted: return readings.ifAccepted;
    case Verdict::refused: return predicted(readings.ifRefused);
    case Verdict::wrongNumbers:
    case Verdict::differs: return predicted(readings.ifWrong);
    case Verdict::skipped: return "";
    case Verdict::failed:
      return "This decides nothing: the failure was not a refusal by Apple's compiler.";
    case Verdict::crashed: return "This can end a program that tries it. Please report it.";
    case Verdict::hung: return "This can stall a program that tries it. Please report it.";
  }
  return "";
}

}  // namespace milane::probing
