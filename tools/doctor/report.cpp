#include "tools/doctor/report.h"

#include <fmt/format.h>

#include "support/json_writer.h"
#include "support/printable.h"
#include "tools/doctor/anonymous.h"

namespace milane::probing {
namespace {

constexpr std::string_view doubleNotice =
    "These are the results of the test double, which encodes beliefs. They say nothing of "
    "hardware.";

class Report {
 public:
  Report(const Machine& machine, const Examiner& examiner,
         const std::function<void(std::string_view)>& onText)
      : machine_(machine), examiner_(examiner), onText_(onText) {}

  tools::Checkup make() && {
    showMachine();
    if (machine_.problem) {
      problem_ = anonymous_(*machine_.problem);
    } else {
      for (const RouteState& route : machine_.routes) mustPause_ |= route.problem.has_value();
      examineGroup("basic", "The basic path", basicProbes());
      for (const auto& [name, problem] : machine_.routes) {
        if (!problem_ && problem && name == machine_.route) problem_ = anonymous_(*problem);
      }
      examineGroup("interleave", "Interleaved ports", interleaveProbes());
      examineGroup("rule", "Disputed rules", ruleProbes());
      say("");
      say(problem_ ? "The basic path does not work." : "The basic path works.");
      if (machine_.isTestDouble) say(doubleNotice);
    }
    return {problem_, json()};
  }

 private:
  void say(std::string_view line) const {
    if (onText_) onText_(printable(line) + '\n');
  }

  void showMachine() const {
    const auto row = [&](std::string_view name, const std::string& value) {
      say(fmt::format("{:<10}{}", name, anonymous_(value)));
    };
    row("System", machine_.system);
    row("Chip", machine_.chip ? fmt::format("{} ({})", machine_.processor, toString(*machine_.chip))
                : machine_.processor.empty() ? "not one of Apple's"
                                             : machine_.processor);
    row("Device", machine_.device.empty() ? "none" : machine_.device);
    for (const auto& [name, problem] : machine_.routes) {
      row("Route", fmt::format("{}: {}{}", name, problem.value_or("works"),
                               name == machine_.route ? "; the probes take it" : ""));
    }
  }

  void examineGroup(std::string_view group, std::string_view title,
                    const std::vector<Probe>& probes) {
    const bool hasFooting = !problem_;
    say("");
    say(title);
    for (const Probe& probe : probes) {
      if (mustPause_) examiner_.pause();
      const Outcome outcome = examiner_.examine(probe);
      mustPause_ = !outcome.didLoad;
      const bool passed = outcome.verdict == Verdict::accepted;
      const std::string detail = anonymous_(outcome.detail);
      const std::string meaning = hasFooting || passed
                                      ? meaningOf(probe, outcome.verdict)
                                      : "This decides nothing, since the basic path does not work.";
      if (group == "basic" && !passed && !problem_) {
        problem_ = fmt::format("the probe '{}' did not pass: {}", probe.name, detail);
      }

      say(fmt::format("  {:<19}{:<15}{}", probe.name, nameOf(outcome.verdict), probe.question));
      // Apple's words for a refusal are the same each time, and are in the JSON.
      const bool showsDetail = outcome.verdict != Verdict::refused || group == "basic";
      for (const std::string& line : {showsDetail ? detail : std::string(), meaning}) {
        if (!line.empty()) say(fmt::format("{:36}{}", "", line));
      }
      probes_.push_back({{"name", probe.name},
                         {"group", group},
                         {"verdict", nameOf(outcome.verdict)},
                         {"question", probe.question},
                         {"meaning", meaning},
                         {"detail", detail}});
    }
  }

  std::string json() const {
    const auto published = [&](const std::string& text) {
      return text.empty() ? Json() : Json(anonymous_(text));
    };
    Json routes = Json::array();
    for (const auto& [name, problem] : machine_.routes) {
      routes.push_back({{"name", name}, {"problem", published(problem.value_or(""))}});
    }
    return jsonText({{"version", 1},
                     {"milane", MILANE_VERSION},
                     {"system", published(machine_.system)},
                     {"processor", published(machine_.processor)},
                     {"chip", machine_.chip ? Json(toString(*machine_.chip)) : Json()},
                     {"device", published(machine_.device)},
                     {"hardware", !machine_.device.empty() && !machine_.isTestDouble},
                     {"routes", routes},
                     {"route", machine_.route.empty() ? Json() : Json(machine_.route)},
                     {"problem", orNull(problem_)},
                     {"probes", probes_}});
  }

  const Machine& machine_;
  const Examiner& examiner_;
  const std::function<void(std::string_view)>& onText_;
  Anonymizer anonymous_;
  bool mustPause_ = false;
  std::optional<std::string> problem_;
  Json probes_ = Json::array();
};

}  // namespace

tools::Checkup runCheckup(const Machine& machine, const Examiner& examiner,
                          const std::function<void(std::string_view)>& onText) {
  return Report(machine, examiner, onText).make();
}

}  // namespace milane::probing
