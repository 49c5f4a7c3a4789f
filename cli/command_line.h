// Matching the words of the command line to a subcommand and its options.
#pragma once

#include <span>

#include "commands.h"

namespace milane::cli {

/// Null if there is none.
const Command* commandNamed(std::string_view name);

/// `words` are those after the program's name, at least one. Throws what `Invocation::run` does.
void runCommandLine(std::span<char*> words);

}  // namespace milane::cli
