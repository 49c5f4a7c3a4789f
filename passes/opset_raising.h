// Moving a function to a later opset, with its meaning intact.
#pragma once

#include "ir/module.h"

namespace milane::passes {

/// Makes `opset` that of the verified `function`, unless it has a later one. An op with an opset of
/// its own keeps it. Where an op has changed, new ops without names make up for that, so `finish`
/// must follow. Throws Error at an op whose meaning cannot be kept, and the function is then of no
/// more use.
void raiseOpset(ir::Function& function, ir::Opset opset);

/// `raiseOpset` knows how `revision` differs from its op's previous definition.
bool knowsRevision(const ir::OpDef& revision);

}  // namespace milane::passes
