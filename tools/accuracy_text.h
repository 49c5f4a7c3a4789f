// The end of `compile`'s report.
#pragma once

#include <span>
#include <string>

#include "milane/accuracy.h"

namespace milane::tools {

/// For each function, its cures and then the error of each output. Safe on a terminal.
std::string accuracyText(std::span<const Accuracy> functions);

}  // namespace milane::tools
