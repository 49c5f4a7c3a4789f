#include "pass_watcher.h"

#include <algorithm>

#include <fmt/format.h>

#include "milane/npz.h"
#include "milane/write.h"
#include "passes/pass_list.h"
#include "terminal.h"

namespace milane::cli {
namespace {

Option passesOption(std::string names, std::string help, Words& chosen, const Words& others = {}) {
  const auto offers = [others] {
    Words words = others;
    for (const tools::PassInfo& pass : tools::listPasses()) words.emplace_back(pass.name);
    return words;
  };
  const auto take = [offers, &chosen](const std::string& name) {
    if (std::ranges::count(offers(), name) == 0) {
      throw UsageError("there is no pass '" + name + "'; --list-passes names them");
    }
    chosen.push_back(name);
  };
  Option option{std::move(names), "PASS,...", std::move(help), take, Option::Count::list};
  option.offers = offers;
  return option;
}

void printPassList(const std::string&) {
  for (const auto& [name, summary] : tools::listPasses()) {
    print(fmt::format("{:<12}{}\n", name, summary));
  }
}

}  // namespace

Options withPassOptions(Options options, PassArguments& passes) {
  options.insert(
      options.end(),
      {flag("--verify", "Compare the numbers before and after each pass", passes.options.verify),
       path("--inputs", "IN.npz", "What --verify runs on. Default: seeded numbers", passes.inputs)
           .needs("--verify"),
       passesOption("--passes", "Run just these, in this order", passes.options.only),
       passesOption("--print-after", "Print the program after these, or after all",
                    passes.printAfter, {"all"}),
       flag("--time-passes", "Print the time that each pass took", passes.timePasses),
       {.names = "--list-passes",
        .value = "",
        .help = "List the passes and exit",
        .take = printPassList,
        .isFinal = true}});
  return options;
}

PassOptions PassWatcher::options() {
  PassOptions options = arguments_.options;
  if (!arguments_.inputs.empty()) options.verifyInputs = loadNpz(arguments_.inputs);
  options.afterEach = [this](const PassRun& run) { passRan(run); };
  return options;
}

void PassWatcher::passRan(const PassRun& run) {
  auto total = std::ranges::find(totals_, run.pass, &Total::pass);
  if (total == totals_.end()) total = totals_.insert(total, {std::string(run.pass)});
  ++total->runs;
  total->seconds += run.seconds;
  const auto matches = [&](const std::string& name) { return name == run.pass || name == "all"; };
  if (std::ranges::any_of(arguments_.printAfter, matches)) {
    print(fmt::format("// After {}\n{}\n", run.pass, toMil(run.result())));
  }
  progress_.show(fmt::format("Running passes: {} done, the last was {}", ++runs_, run.pass));
}

void PassWatcher::printSummary() const {
  if (arguments_.timePasses) {
    print(fmt::format("{:<12}{:>6}{:>12}\n", "Pass", "Runs", "Time"));
    for (const auto& [pass, runs, seconds] : totals_) {
      print(fmt::format("{:<12}{:>6}{:>9.2f} ms\n", pass, runs, seconds * 1e3));
    }
  }
  if (arguments_.options.verify) {
    print(arguments_.inputs.empty() ? "Verified each pass on seeded inputs.\n"
                                    : "Verified each pass on the given inputs, and seeded ones for "
                                      "any that are missing.\n");
  }
}

}  // namespace milane::cli
