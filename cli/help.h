// What `--help` prints.
#pragma once

#include "commands.h"

namespace milane::cli {

inline constexpr std::string_view helpOnHelp = "Print this help and exit";
inline constexpr std::string_view helpOnVersion = "Print the version and exit";

std::string overview();
std::string helpFor(const Command& command);

}  // namespace milane::cli
