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

/// Only tensors and states can pass from one step to another.
bool holdsList(const Block& body) {
  return llvm::any_of(body, [](const Operation& op) {
    return llvm::any_of(op.results(),
                        [](const Value& v) { return v.type.kind() == TypeKind::list; });
  });
}

/// The CPU is done with it in far less time than a dispatch takes.
bool isLight(const Operation& op) {
  constexpr int64_t mostElements = 1 << 14;
  if (op.def()->sums != Sums::none) return false;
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
  const bool mayUseAne = !holdsList(body);
  std::optional<int> lastEffect;
  for (const Operation& op : body) {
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
      const int index = taskOf_[&op] = static_cast<int>(tasks_.size());
      Task& task = tasks_.emplace_back();
      if (!fits || !isLight(op)) task.side = fits ? Side::ane : Side::cpu;
      for (Value* value : used) {
        const auto source = taskOf_.find(unconverted(value)->producer());
        if (source != taskOf_.end()) task.after.push_back(source->second);
      }
      if (!op.hasEffects()) continue;
      if (lastEffect) task.after.push_back(*lastEffect);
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
