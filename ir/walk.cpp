#include "ir/walk.h"

#include <llvm/ADT/SmallPtrSet.h>

namespace milane::ir {

Values valuesUsedBy(const Operation& op) {
  Values used;
  for (const Operand& operand : op.operands()) used.push_back(operand.value());
  for (const Block& block : op.blocks()) {
    llvm::SmallPtrSet<const Value*, 8> params;
    for (const Value& param : block.params()) params.insert(&param);
    const auto addCaptures = [&](const Operation& inner) {
      for (Value* value : valuesUsedBy(inner)) {
        const bool isLocal =
            value->producer() ? value->producer()->parent() == &block : params.contains(value);
        if (!isLocal) used.push_back(value);
      }
    };
    for (const Operation& inner : block) addCaptures(inner);
    addCaptures(block.terminator());
  }
  return used;
}

}  // namespace milane::ir
