#include "tools/doctor/report.h"

#include <fmt/ranges.h>

#include "support/json.h"
#include "support/printable.h"
#include "tools/doctor/anonymous.h"

namespace milane::probing {
namespace {

using ir::jsonString;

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
    if (onText_) onText_(ir::printable(line) + '\n');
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
      probes_.push_back(fmt::format(
          R"({{"name": "{}", "group": "{}", "verdict": "{}", "question": {}, "meaning": {}, )"
          R"("detail": {}}})",
          probe.name, group, nameOf(outcome.verdict), jsonString(probe.question),
          jsonString(meaning), jsonString(detail)));
    }
  }

  std::string json() const {
    const auto quoted = [&](const std::string& text) {
      return text.empty() ? "null" : jsonString(anonymous_(text));
    };
    const auto list = [](const std::vector<std::string>& items) {
      return items.empty() ? "[]" : fmt::format("[\n    {}\n  ]", fmt::join(items, ",\n    "));
    };
    std::vector<std::string> routes;
    routes.reserve(machine_.routes.size());
    for (const auto& [name, problem] : machine_.routes) {
      routes.push_back(
          fmt::format(R"({{"name": "{}", "problem": {}}})", name, quoted(problem.value_or(""))));
    }
    const std::pair<std::string_view, std::string> members[] = {
        {"version", "1"},
        {"milane", jsonString(MILANE_VERSION)},
        {"system", quoted(machine_.system)},
        {"processor", quoted(machine_.processor)},
        {"chip", machine_.chip ? jsonString(toString(*machine_.chip)) : "null"},
        {"device", quoted(machine_.device)},
        {"hardware", machine_.device.empty() || machine_.isTestDouble ? "false" : "true"},
        {"routes", list(routes)},
        {"route", machine_.route.empty() ? "null" : jsonString(machine_.route)},
        {"problem", problem_ ? jsonString(*problem_) : "null"},
        {"probes", list(probes_)},
    };
    std::string text;
    for (const auto& [key, value] : members) {
      text += fmt::format("{}\n  \"{}\": {}", text.empty() ? '{' : ',', key, value);
    }
    return text + "\n}\n";
  }

  const Machine& machine_;
  const Examiner& examiner_;
  const std::function<void(std::string_view)>& onText_;
  Anonymizer anonymous_;
  bool mustPause_ = false;
  std::optional<std::string> problem_;
  /// Each as a JSON object.
  std::vector<std::string> probes_;
};

}  // namespace

tools::Checkup runCheckup(const Machine& machine, const Examiner& examiner,
                          const std::function<void(std::string_view)>& onText) {
  return Report(machine, examiner, onText).make();
}

}  // namespace milane::probing
