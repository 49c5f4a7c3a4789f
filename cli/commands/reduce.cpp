#include <chrono>

#include <fmt/format.h>

#include "commands.h"
#include "milane/package.h"
#include "milane/read.h"
#include "milane/write.h"
#include "support/files/temporary_folder.h"
#include "support/printable.h"
#include "terminal.h"
#include "tools/progress.h"
#include "tools/reduce/edits.h"
#include "tools/reduce/failure.h"
#include "tools/reduce/reducer.h"

namespace milane::cli {
namespace {

struct ReduceArguments {
  std::string model;
  std::string output;
  std::string match;
  std::optional<int> timeout;
  Words command;
};

Options optionsOf(ReduceArguments& arguments) {
  return {
      modelArgument(arguments.model),
      path("-o,--output", "DIR", "Gets the smallest model so far, or is an .mlpackage",
           arguments.output)
          .required(),
      text("--match", "TEXT", "It is the same failure if the command prints this", arguments.match),
      number("--timeout", "SECONDS", "A run that takes longer has hung", 1, 1'000'000,
             arguments.timeout),
      Option{.names = "COMMAND",
             .value = "",
             .help = "After --. {} stands for the model",
             .take = [&](const std::string& word) { arguments.command.push_back(word); },
             .count = Option::Count::rest}
          .required()};
}

/// Runs the command on one program after another.
class Trials {
 public:
  explicit Trials(const ReduceArguments& arguments) : arguments_(arguments) {}

  void write(const Program& program, const std::filesystem::path& folder) const {
    isPackageName(arguments_.output) ? savePackage(program, folder) : save(program, folder);
  }

  /// Learns how the command fails. Throws Error if it does not.
  const tools::Failure& begin(const Program& program) {
    const auto start = std::chrono::steady_clock::now();
    const tools::Ending ending = runOn(program, arguments_.timeout.value_or(0));
    const auto taken =
        std::chrono::ceil<std::chrono::seconds>(std::chrono::steady_clock::now() - start);
    seconds_ = arguments_.timeout.value_or(10 * static_cast<int>(taken.count()));
    wanted_ = tools::Failure::of(ending);
    if (ending.status != 0 && isWanted(ending)) return wanted_;
    fail(Location::inFile(arguments_.model), Code::noFailure,
         "there is nothing to keep: on this model, the command {}",
         ending.status == 0 ? "succeeds" : "does not print '" + arguments_.match + "'");
  }

  bool fails(const Program& program) try {
    return isWanted(runOn(program, seconds_));
  } catch (const Error& error) {
    if (error.diagnostics().front().code != "bad-type") throw;
    return false;  // A package cannot have one of the new ports.
  }

  int count() const { return count_; }

 private:
  bool isWanted(const tools::Ending& ending) const {
    const tools::Failure failure = tools::Failure::of(ending);
    if (arguments_.match.empty()) return failure == wanted_;
    return failure.ending == wanted_.ending &&
           (ending.out + ending.err).find(arguments_.match) != std::string::npos;
  }

  tools::Ending runOn(const Program& program, int seconds) {
    const TemporaryFolder scratch;
    const std::string model =
        scratch.path() / (isPackageName(arguments_.output) ? "model.mlpackage" : "model");
    write(program, model);
    Words words = arguments_.command;
    for (std::string& word : std::span(words).subspan(1)) {
      if (const std::size_t at = word.find("{}"); at != std::string::npos)
        word.replace(at, 2, model);
    }
    if (words == arguments_.command)
      std::replace(words.begin() + 1, words.end(), arguments_.model, model);
    if (words == arguments_.command) words.push_back(model);
    ++count_;
    try {
      return tools::runProcess(words, {}, seconds);
    } catch (const std::system_error& error) {
      fail({}, Code::noFailure, "cannot start '{}': {}", words.front(), error.code().message());
    }
  }

  const ReduceArguments& arguments_;
  tools::Failure wanted_;
  int seconds_ = 0;
  int count_ = 0;
};

void run(const ReduceArguments& arguments) {
  tools::Progress progress;
  progress.show("Running the command on " + arguments.model);
  const Program source = load(arguments.model, {.onWarning = report});
  Trials trials(arguments);
  const tools::Failure& failure = trials.begin(source);
  const std::string& words = arguments.match.empty() ? failure.message : arguments.match;
  print(fmt::format("Keeping {}{}{}\n", failure.ending,
                    words.empty() ? "" : ", and: ", printable(words)));
  trials.write(source, arguments.output);

  const std::int64_t before = tools::sizeOf(source.module()).ops;
  std::int64_t left = before;
  tools::reduce(source, [&](const Program& candidate) {
    progress.show(
        fmt::format("{} left, after {}", countOf(left, "op"), countOf(trials.count(), "run")));
    if (!trials.fails(candidate)) return false;
    trials.write(candidate, arguments.output);
    left = tools::sizeOf(candidate.module()).ops;
    return true;
  });
  print(fmt::format("Reduced {} to {}, in {} of the command.\n", countOf(before, "op"), left,
                    countOf(trials.count(), "run")));
}

}  // namespace

const Command reduceCommand{
    "reduce", "Shrink a model while a command still fails on it",
    "Takes out functions, ops and ports, and zeroes weights, while COMMAND ends as it first did\n"
    "and gives the same first error. COMMAND runs directly, with no shell. It gets each candidate\n"
    "in place of {} or of MODEL, or else as its last argument.\n\n"
    "Example:\n  milane reduce encoder.mlmodelc -o small -- milane compile {} -o scratch.ane",
    start<ReduceArguments, optionsOf, run>};

}  // namespace milane::cli
