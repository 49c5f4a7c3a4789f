#include "passes/ane/schedule.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/schema/op_def.h"
#include "ir/walk.h"
#include "passes/ane/support.h"

namespace milane::passes {

using namespace ir;

namespace {

bool castsBetweenFloats(const Operation& op) {
  return op.is(Op::cast) && floats.contains(op.operand("x")->dtype()) &&
         floats.contains(op.result()->dtype());
}

/// A list cannot pass from one step to another. So these go into one: the ops that touch a list,
/// and those that lie between two such.
struct ListOps {
  llvm::DenseSet<const Operation*> group;
  /// The ops of the block, so that those of the group follow each other.
  std::vector<const Operation*> order;
};

ListOps listOpsOf(const Block& body) {
  const auto isList = [](const Value& value) { return value.type.kind() == TypeKind::list; };
  ListOps found;
  bool hasList = false, hasEffects = false;
  for (const Operation& op : body) {
    found.order.push_back(&op);
    hasList |= llvm::any_of(op.results(), isList);
  }
  if (!hasList) return found;
  llvm::DenseSet<const Operation*> later, earlier;
  for (const Operation* op : found.order) {
    const Values used = valuesUsedBy(*op);
    hasEffects |= op->hasEffects();
    if (llvm::any_of(op->results(), isList) ||
        llvm::any_of(used, [&](const Value* v) { return isList(*v); }))
      earlier.insert(op);
    if (earlier.contains(op) ||
        llvm::any_of(used, [&](const Value* v) { return later.contains(v->producer()); }))
      later.insert(op);
  }
  for (const Operation* op : llvm::reverse(found.order)) {
    // Ops with effects keep their order, which the group would cut across.
    if (hasEffects) found.group.insert(op);
    if (!earlier.contains(op)) continue;
    if (later.contains(op)) found.group.insert(op);
    for (const Value* value : valuesUsedBy(*op)) earlier.insert(value->producer());
  }
  std::ranges::stable_sort(found.order, {}, [&](const Operation* op) {
    return found.group.contains(op) ? 1 : later.contains(op) ? 2 : 0;
  });
  return found;
}

/// The CPU is done with it in far less time than a dispatch takes.
bool isLight(const Operation& op) {
  constexpr int64_t mostElements = 1 << 14;
  // A step cannot end between `quantize` and `dequantize`.
  if (op.def()->sums != Sums::none || isInteger(op.result()->dtype()) || op.is(Op::dequantize))
    return false;
  int64_t elements = 0;
  for (const Operand& operand : op.operands()) {
    elements = std::max(elements, elementCount(operand.value()->shape()));
  }
  return std::max(elements, elementCount(op.result()->shape())) <= mostElements;
}

}  // namespace

Schedule::Schedule(Function& function, Chip chip, Fits fits) {
  collectTasks(function.body, chip, fits);
  // With light ops on whichever device comes first, the other ops settle the number of stages.
  for (Task& task : tasks_) {
    task.stage = earliestStage(task);
    lastStage_ = std::max(lastStage_, task.stage.firstOn(Side::cpu));
  }

  // Within that number, light ops go to the ANE.
  const std::vector<Stage> latest = deadlines(lastStage_, [](const Task& task, Stage last) {
    return last.lastOn(task.side.value_or(last.side));
  });
  Stage lastBusy;
  for (std::size_t i = 0; i < tasks_.size(); ++i) {
    Task& task = tasks_[i];
    task.stage = earliestStage(task);
    const Stage onAne = task.stage.firstOn(Side::ane);
    if (!task.side && onAne <= latest[i]) task.stage = onAne;
    if (task.stage.side == Side::cpu) lastBusy = std::max(lastBusy, task.stage);
  }

  // A CPU op that nothing needs yet joins a later CPU step, which often leaves the first one empty.
  const std::vector<Stage> delayed = deadlines(lastBusy, [](const Task& task, Stage last) {
    return task.stage.side == Side::ane ? task.stage : last.lastOn(Side::cpu);
  });
  for (std::size_t i = 0; i < tasks_.size(); ++i) tasks_[i].stage = delayed[i];
}

std::optional<Stage> Schedule::stageOf(const Operation* op) const {
  const auto entry = taskOf_.find(op);
  return entry == taskOf_.end() ? std::nullopt : std::optional(tasks_[entry->second].stage);
}

Value* Schedule::unconverted(Value* value) const {
  return conversions_.contains(value->producer()) ? value->producer()->operand("x") : value;
}

void Schedule::collectTasks(const Block& body, Chip chip, Fits goesToAne) {
  const ListOps lists = listOpsOf(body);
  std::optional<int> lastEffect, listTask;
  for (const Operation* each : lists.order) {
    const Operation& op = *each;
    const bool mayUseAne = !lists.group.contains(&op);
    const Values used = valuesUsedBy(op);
    const bool usesOnlyConstants =
        llvm::all_of(used, [&](const Value* value) { return isConstant(value->producer()); });
    // A weight that only the CPU can compute would reach an ANE step as an input.
    const Value* weight = op.def() ? op.operand(op.def()->weight) : nullptr;
    const bool losesWeight = weight && !isConstant(weight->producer()) && isFixedBeforeRun(*weight);
    const bool fits = mayUseAne && !losesWeight && goesToAne(op, chip);
    if (usesOnlyConstants && (isStoredConstant(&op) || fits)) {
      constants_.insert(&op);
    } else if (!usesOnlyConstants && castsBetweenFloats(op) &&
               unconverted(op.operand("x")) == op.operand("x")) {
      conversions_.insert(&op);
    } else {
      if (mayUseAne || !listTask) tasks_.emplace_back();
      const int index = taskOf_[&op] = static_cast<int>(tasks_.size()) - 1;
      if (!mayUseAne) listTask = index;
      Task& task = tasks_.back();
      if (!fits || !isLight(op)) task.side = fits ? Side::ane : Side::cpu;
      for (Value* value : used) {
        const auto source = taskOf_.find(unconverted(value)->producer());
        if (source != taskOf_.end() && source->second != index)
          task.after.push_back(source->second);
      }
      if (!op.hasEffects()) continue;
      if (lastEffect && lastEffect != index) task.after.push_back(*lastEffect);
      lastEffect = index;
    }
  }
}

Stage Schedule::earliestStage(const Task& task) const {
  Stage stage;
  for (const int source : task.after) stage = std::max(stage, tasks_[source].stage);
  return stage.firstOn(task.side.value_or(stage.side));
}

std::vector<Stage> Schedule::deadlines(Stage last, Stage (*settle)(const Task&, Stage)) const {
  std::vector<Stage> stages(tasks_.size(), last);
  for (std::size_t i = tasks_.size(); i-- > 0;) {
    stages[i] = settle(tasks_[i], stages[i]);
    for (const int source : tasks_[i].after) stages[source] = std::min(stages[source], stages[i]);
  }
  return stages;
}

}  // namespace milane::passes
