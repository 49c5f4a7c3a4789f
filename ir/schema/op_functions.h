// What the builder's function for an op looks like, in any language.
#pragma once

#include <string>
#include <vector>

#include "ir/schema/op_table.h"

namespace milane::ir {

/// The ops that get one. `cond`, `while_loop` and `const` are written by hand.
std::vector<const OpDef*> opsWithFunctions();

/// What a parameter takes, where that is a setting.
enum class Takes { anything, choice, flag, flags, integer, integers, real };
Takes takenBy(const OpDef& op, const Param& param);

/// "fp16 or fp32, rank 3 to 5, constant. By default zeros."
std::string remarkOn(const OpDef& op, const Param& param);

}  // namespace milane::ir
