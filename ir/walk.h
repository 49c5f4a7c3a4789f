// Looking through an op into its blocks.
#pragma once

#include "ir/operation.h"

namespace milane::ir {

/// Visits `op`, then every op and terminator nested in it: everything that holds operands for it.
inline void walkWithin(Operation& op, llvm::function_ref<void(Operation&)> visit) {
  visit(op);
  for (Block& block : op.blocks()) {
    for (Operation& inner : block) walkWithin(inner, visit);
    visit(block.terminator());
  }
}

/// The values that `op` needs from outside itself: its operands, and what its blocks capture. A
/// value may be listed more than once.
Values valuesUsedBy(const Operation& op);

}  // namespace milane::ir
