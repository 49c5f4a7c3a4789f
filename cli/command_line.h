// From the words of the command line to a subcommand that is ready to run.
#pragma once

#include <span>

#include "commands.h"

namespace milane::cli {

/// The subcommand that `words`, which start with the program's name, choose; null if none.
const Command* chosenCommand(std::span<char*> words);

/// What the words ask for, which may be to print help. Throws UsageError.
std::function<void()> parseCommandLine(std::span<char*> words);

/// What `milane --help` prints.
std::string overview();

}  // namespace milane::cli
