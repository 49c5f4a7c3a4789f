#include "passes/analysis/depth.h"

#include <llvm/ADT/DenseMap.h>

#include "ir/walk.h"

namespace milane::passes {

using namespace ir;

int64_t depthOf(const Block& body, llvm::function_ref<bool(const Operation&)> counts) {
  llvm::DenseMap<const Operation*, int64_t> depths;
  int64_t deepest = 0;
  for (const Operation& op : body) {
    if (!counts(op)) continue;
    int64_t before = 0;
    for (const Value* value : valuesUsedBy(op)) {
      before = std::max(before, depths.lookup(value->producer()));
    }
    deepest = std::max(deepest, depths[&op] = before + 1);
  }
  return deepest;
}

}  // namespace milane::passes
