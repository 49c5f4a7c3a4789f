// The end of `compile`'s report.
#pragma once

#include <span>
#include <string>

#include "milane/accuracy.h"

namespace milane::tools {

/// For each function, its cures and then the error of each output. Safe on a terminal.
std::string accuracyText(std::span<const Accuracy> functions);

/// "with 1 set of your inputs:", and a line for each output.
std::string errorsText(const Accuracy& accuracy);

}  // namespace milane::tools
