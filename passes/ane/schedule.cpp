#include "passes/ane/schedule.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/op_def.h"
#include "ir/walk.h"
#include "passes/ane/support.h"

namespace milane::passes {

using namespace ir;

namespace {

bool castsBetweenFloats(const Operation& op) {
  return op.is("cast") && floats.contains(op.operand("x")->dtype()) &&
         floats.contains(op.result()->dtype());
}

/// Only tensors and states can pass from one step to another.
bool holdsList(const Block& body) {
  return llvm::any_of(body, [](const Operation& op) {
    return llvm::any_of(op.results(),
                        [](const Value& v) { return v.type.kind() == TypeKind::list; });
  });
}

}  // namespace

Schedule::Schedule(Function& function, Chip chip) {
  placeEarly(function.body, chip);
  delayCpuOps(function.body);
}

std::optional<int> Schedule::stageOf(const Operation* op) const {
  const auto entry = stages_.find(op);
  return entry == stages_.end() ? std::nullopt : std::optional(entry->second);
}

Value* Schedule::unconverted(Value* value) const {
  return conversions_.contains(value->producer()) ? value->producer()->operand("x") : value;
}

void Schedule::placeEarly(const Block& body, Chip chip) {
  const bool mayUseAne = !holdsList(body);
  int lastEffect = 0;
  for (const Operation& op : body) {
    const Values used = valuesUsedBy(op);
    const bool usesOnlyConstants =
        llvm::all_of(used, [&](const Value* value) { return isConstant(value->producer()); });
    const bool fits = mayUseAne && fitsAne(op, chip);
    if (usesOnlyConstants && (isStoredConstant(&op) || fits)) {
      constants_.insert(&op);
    } else if (!usesOnlyConstants && castsBetweenFloats(op) &&
               unconverted(op.operand("x")) == op.operand("x")) {
      conversions_.insert(&op);
    } else {
      int stage = op.hasEffects() ? lastEffect : 0;
      for (Value* value : used) {
        stage = std::max(stage, stageOf(unconverted(value)->producer()).value_or(0));
      }
      if (isOnAne(stage) != fits) ++stage;
      if (op.hasEffects()) lastEffect = stage;
      stages_[&op] = stage;
      stageCount_ = std::max(stageCount_, (stage + 1) | 1);
    }
  }
}

/// A CPU op that nothing needs yet joins a later CPU step, which often leaves the first one empty.
void Schedule::delayCpuOps(Block& body) {
  int lastBusy = 0;
  for (const auto& [op, stage] : stages_) {
    if (!isOnAne(stage)) lastBusy = std::max(lastBusy, stage);
  }
  llvm::DenseMap<const Operation*, int> deadlines;
  for (const Operation& op : llvm::reverse(body)) {
    const auto entry = stages_.find(&op);
    if (entry == stages_.end()) continue;
    int& stage = entry->second;
    if (!isOnAne(stage) && !op.hasEffects())
      stage = deadlines.try_emplace(&op, lastBusy).first->second;
    for (Value* value : valuesUsedBy(op)) {
      int& deadline = deadlines.try_emplace(unconverted(value)->producer(), lastBusy).first->second;
      deadline = std::min(deadline, stage & ~1);
    }
  }
}

}  // namespace milane::passes
