// Hands the subcommands and their options to CLI11, which parses the words and writes the help.
#pragma once

#include <span>

#include "commands.h"

namespace milane::cli {

inline constexpr std::string_view helpOnHelp = "Print this help and exit";
inline constexpr std::string_view helpOnVersion = "Print the version and exit";

/// What `milane --help` prints.
std::string overview();

/// Null if there is none.
const Command* commandNamed(std::string_view name);

/// `words` are those after the program's name, at least one. Throws what `Invocation::run` does.
void runCommandLine(std::span<char*> words);

}  // namespace milane::cli
