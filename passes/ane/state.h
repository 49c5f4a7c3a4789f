// Some chips refuse states, so a compiled step has them as plain ports. They can be put back.
#pragma once

#include <map>
#include <string>

#include "ir/module.h"

namespace milane::passes {

/// Makes each state an ordinary input, and its last value, if it is written, a new output. Returns
/// the name of that output for each such state. A state that a nested block uses stays as it is.
std::map<std::string, std::string> exposeStates(ir::Function& function);

/// The reverse, for one fp16 input: it becomes a state, to which the output `next` is written.
void restoreState(ir::Function& function, std::string_view input, std::string_view next);

}  // namespace milane::passes
