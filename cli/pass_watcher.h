// What `opt` and `compile` share: the options that steer passes, and those that watch them.
#pragma once

#include <string>
#include <vector>

#include "milane/passes.h"
#include "option.h"
#include "tools/progress.h"

namespace milane::cli {

struct PassArguments {
  PassOptions options;
  /// Files. `--verify` takes the first.
  Words inputs;
  /// Names of passes and of patterns, or "all".
  Words printAfter, traced;
  bool timePasses = false;
};

/// `options`, and then those that fill `passes`, but for `--inputs`.
Options withPassOptions(Options options, PassArguments& passes);

Option inputsOption(std::string help, PassArguments& passes);

class PassWatcher {
 public:
  PassWatcher(const PassArguments& arguments, tools::Progress& progress)
      : arguments_(arguments), progress_(progress) {}

  /// Reads what the files of `--inputs` hold for `program`.
  std::vector<Tensors> inputsFor(const Program& program) const;
  /// `inputs` are those. The result reports to this watcher, which must outlive it.
  PassOptions options(const std::vector<Tensors>& inputs);
  /// Nothing but the progress line needs to hear of each pass.
  bool isIdle() const { return arguments_.printAfter.empty() && !arguments_.timePasses; }
  /// Prints the times and the outcome of `--verify`, if they were asked for.
  void printSummary() const;

 private:
  struct Total {
    std::string pass;
    int runs = 0;
    double seconds = 0;
  };

  void passRan(const PassRun& run);

  const PassArguments& arguments_;
  tools::Progress& progress_;
  int runs_ = 0;
  std::vector<Total> totals_;
};

}  // namespace milane::cli
