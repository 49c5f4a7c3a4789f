// The subcommands. Each has a file of its name in commands/, with its options and its help.
#pragma once

#include <array>
#include <memory>

#include "shared_options.h"

namespace milane::cli {

/// Thrown by a command that went on after its errors, and has shown them all.
struct AlreadyReported {};

/// One use of a subcommand.
struct Invocation {
  Options options;
  /// For when the options have their values. Throws Error, UsageError or AlreadyReported.
  std::function<void()> run;
};

struct Command {
  std::string_view name;
  std::string_view summary;
  /// The end of its `--help`.
  std::string_view details;
  Invocation (*start)();
};

/// `optionsOf` ties the options to the members of an `Arguments`, which `run` then gets.
template <class Arguments, Options (*optionsOf)(Arguments&), void (*run)(const Arguments&)>
Invocation start() {
  const auto arguments = std::make_shared<Arguments>();
  return {optionsOf(*arguments), [arguments] { run(*arguments); }};
}

extern const Command checkCommand, explainCommand, fmtCommand, optCommand, compileCommand,
    runCommand, generateCommand, perplexityCommand, cacheCommand, rangesCommand, statsCommand,
    inspectCommand, graphCommand, reduceCommand, doctorCommand, benchCommand, completionsCommand;

/// In the order of `--help`.
inline constexpr std::array commands{
    &checkCommand, &explainCommand,     &fmtCommand,        &optCommand,    &compileCommand,
    &runCommand,   &generateCommand,    &perplexityCommand, &cacheCommand,  &rangesCommand,
    &statsCommand, &inspectCommand,     &graphCommand,      &reduceCommand, &doctorCommand,
    &benchCommand, &completionsCommand,
};

}  // namespace milane::cli
