#include "tools/doctor/report.h"

#include <map>
#include <set>
#include <utility>

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime/ane/route_model.h"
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
  Report(const Machine& machine, const Setting& setting, const std::vector<std::string>& only,
         const Examiner& examiner, const std::function<void(std::string_view)>& onText)
      : machine_(machine),
        setting_(setting),
        only_(only),
        examiner_(examiner),
        onText_(onText),
        anonymous_({setting.model.path, setting.model.inputs}) {}

  tools::Checkup make() && {
    findDevice();
    if (!problem_) {
      const std::optional<std::string> routeProblem = chooseRoute();
      for (const Group& group : allGroups()) {
        examineGroup(group);
        if (!problem_) problem_ = routeProblem;
      }
      summarise();
    }
    return {problem_ ? std::optional(anonymous_(*problem_)) : std::nullopt, json()};
  }

 private:
  void say(std::string_view line) const {
    if (onText_) onText_(printable(line) + '\n');
  }

  void row(std::string_view name, const std::string& value) const {
    say(fmt::format("{:<10}{}", name, anonymous_(value)));
  }

  Json published(const std::string& text) const {
    return text.empty() ? Json() : Json(anonymous_.published(text));
  }

  Outcome perform(const Examination& examination, bool needsModel = false) {
    if (mustPause_) examiner_.pause();
    Setting setting = setting_;
    if (!needsModel) setting.model = {};
    Outcome outcome = examiner_.examine(examination, setting);
    mustPause_ = !outcome.didLoad;
    return outcome;
  }

  void findDevice() {
    row("System", machine_.system);
    row("Chip", machine_.chip ? fmt::format("{} ({})", machine_.processor, toString(*machine_.chip))
                : machine_.processor.empty() ? "not one of Apple's"
                                             : machine_.processor);
    const Outcome outcome = perform(deviceExamination());
    if (outcome.verdict == Verdict::accepted) {
      device_ = outcome.detail;
    } else {
      problem_ = outcome.detail;
    }
    row("Device", device_.empty() ? "none" : device_);
  }

  /// Gives what is wrong with the one that it takes.
  std::optional<std::string> chooseRoute() {
    std::map<Route, Outcome> outcomes;
    for (const Route route : ane::allRoutes) {
      const Outcome& outcome = outcomes[route] = perform(routeExamination(route));
      const bool works = outcome.verdict == Verdict::accepted;
      if (works && setting_.route == Route::automatic) setting_.route = route;
      row("Route", fmt::format("{}: {}", toString(route), works ? "works" : outcome.detail));
      routes_.push_back({{"name", toString(route)},
                         {"verdict", nameOf(outcome.verdict)},
                         {"problem", published(outcome.detail)}});
    }
    // Where no route gives the right answer, the probes tell what is wrong with it.
    if (setting_.route == Route::automatic) setting_.route = Route::client;
    row("Probes", fmt::format("take the {} route, and are compared with {}",
                              toString(setting_.route), toString(setting_.chip)));
    if (setting_.route == Route::coreMl) {
      row("", "Core ML may run a small program on the CPU, so they may not show the chip.");
    }
    const Outcome& taken = outcomes.at(setting_.route);
    return taken.verdict == Verdict::accepted ? std::nullopt : std::optional(taken.detail);
  }

  bool isWanted(const Group& group, const Examination& examination) const {
    const bool hasModel = !setting_.model.path.empty();
    if (group.name == "basic") return true;
    if (group.name == "model" && !hasModel) return false;
    if (only_.empty()) return hasModel == (group.name == "model");
    const auto needsIt = [&](const Examination& other) {
      return other.needs == examination.name && isWanted(group, other);
    };
    return llvm::is_contained(only_, group.name) || llvm::is_contained(only_, examination.name) ||
           llvm::any_of(group.examinations, needsIt);
  }

  /// On a machine where nothing works, a wait for each of the probes would add up to hours.
  std::optional<std::string> whyNotTry(const Group& group, const Examination& examination) const {
    constexpr int mostHangs = 3;
    if (hangsInARow_ >= mostHangs) return fmt::format("{} probes in a row have hung", mostHangs);
    if (problem_ && (group.name == "arithmetic" || group.name == "time")) {
      return "it needs the basic path";
    }
    if (examination.needs.empty() || completed_.contains(examination.needs)) return std::nullopt;
    return fmt::format("it needs '{}'", examination.needs);
  }

  void examineGroup(const Group& group) {
    const bool hasFooting = !problem_;
    bool hasTitle = false;
    for (const Examination& examination : group.examinations) {
      if (!isWanted(group, examination)) continue;
      if (!std::exchange(hasTitle, true)) {
        say("");
        say(group.title);
      }
      const std::optional<std::string> obstacle = whyNotTry(group, examination);
      const Outcome outcome = obstacle ? Outcome{Verdict::skipped, *obstacle}
                                       : perform(examination, group.name == "model");
      if (!obstacle) hangsInARow_ = outcome.verdict == Verdict::hung ? hangsInARow_ + 1 : 0;
      const bool passed = outcome.verdict == Verdict::accepted;
      if (passed || outcome.verdict == Verdict::differs) completed_.insert(examination.name);
      if (group.name == "basic" && !passed && !problem_) {
        problem_ = fmt::format("the probe '{}' did not pass: {}", examination.name, outcome.detail);
      }
      record(group, examination, outcome,
             hasFooting || passed || obstacle
                 ? meaningOf(examination.readings, outcome.verdict)
                 : "This decides nothing, since the basic path does not work.");
    }
  }

  void record(const Group& group, const Examination& examination, const Outcome& outcome,
              const std::string& meaning) {
    ++verdicts_[outcome.verdict];
    say(fmt::format("  {:<26}{:<15}{}", examination.name, nameOf(outcome.verdict),
                    examination.question));
    // The compiler's words for a refusal are the same each time, and are in the JSON.
    const bool isRoutine = outcome.verdict == Verdict::refused && !outcome.didLoad &&
                           group.name != "basic" && group.name != "model";
    for (const std::string& lines :
         {isRoutine ? "" : anonymous_(outcome.detail), anonymous_(outcome.aside), meaning}) {
      for (const llvm::StringRef line : llvm::split(lines, '\n')) {
        if (!line.empty()) say(fmt::format("{:43}{}", "", line.str()));
      }
    }
    probes_.push_back({{"name", examination.name},
                       {"group", group.name},
                       {"verdict", nameOf(outcome.verdict)},
                       {"question", examination.question},
                       {"meaning", meaning},
                       {"detail", anonymous_.published(outcome.detail)}});
    if (!outcome.figures.empty()) probes_.back()["figures"] = Json::parse(outcome.figures);
  }

  void summarise() const {
    std::vector<std::string> counts;
    counts.reserve(verdicts_.size());
    for (const auto& [verdict, count] : verdicts_) {
      counts.push_back(fmt::format("{} {}", count, nameOf(verdict)));
    }
    say("");
    say(fmt::format("Verdicts: {}.", fmt::join(counts, ", ")));
    say(problem_ ? "The basic path does not work." : "The basic path works.");
    if (machine_.isTestDouble) say(doubleNotice);
  }

  std::string json() const {
    return jsonText({{"version", 1},
                     {"milane", MILANE_VERSION},
                     {"system", published(machine_.system)},
                     {"processor", published(machine_.processor)},
                     {"chip", machine_.chip ? Json(toString(*machine_.chip)) : Json()},
                     {"target", toString(setting_.chip)},
                     {"device", published(device_)},
                     {"hardware", !device_.empty() && !machine_.isTestDouble},
                     {"routes", routes_},
                     {"route", routes_.empty() ? Json() : Json(toString(setting_.route))},
                     {"problem", published(problem_.value_or(""))},
                     {"probes", probes_}});
  }

  const Machine& machine_;
  Setting setting_;
  const std::vector<std::string>& only_;
  const Examiner& examiner_;
  const std::function<void(std::string_view)>& onText_;
  Anonymizer anonymous_;
  bool mustPause_ = false;
  int hangsInARow_ = 0;
  /// Empty if there is none.
  std::string device_;
  /// As it was found, with the user's name and paths.
  std::optional<std::string> problem_;
  std::set<std::string> completed_;
  std::map<Verdict, int> verdicts_;
  Json routes_ = Json::array();
  Json probes_ = Json::array();
};

}  // namespace

tools::Checkup runCheckup(const Machine& machine, const Setting& setting,
                          const std::vector<std::string>& only, const Examiner& examiner,
                          const std::function<void(std::string_view)>& onText) {
  return Report(machine, setting, only, examiner, onText).make();
}

}  // namespace milane::probing
