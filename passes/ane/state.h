// No recording shows how to bind a state on the Neural Engine, so states become plain ports.
#pragma once

#include <map>
#include <string>

#include "ir/module.h"

namespace milane::passes {

/// Makes each state an ordinary input, and its last value, if it is written, a new output. Returns
/// the name of that output for each such state. A state that a nested block uses stays as it is.
std::map<std::string, std::string> exposeStates(ir::Function& function);

}  // namespace milane::passes
