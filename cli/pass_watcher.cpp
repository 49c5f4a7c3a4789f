#include "pass_watcher.h"

#include <algorithm>

#include <fmt/format.h>

#include "milane/npz.h"
#include "milane/write.h"
#include "terminal.h"

namespace milane::cli {

PassOptions PassWatcher::options() {
  PassOptions options = arguments_.options;
  if (arguments_.inputs) options.inputs = loadNpz(*arguments_.inputs);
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
    print(fmt::format("Verified each pass on {} inputs.\n",
                      arguments_.inputs ? "the given" : "seeded"));
  }
}

void printPassList() {
  for (const auto& [name, summary] : listPasses()) print(fmt::format("{:<12}{}\n", name, summary));
}

}  // namespace milane::cli
