// Decides in which step each op runs.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include "ir/module.h"
#include "milane/chip.h"

namespace milane::passes {

/// Stages alternate between the devices, from the CPU at 0. Some may be empty. Each ANE stage costs
/// a dispatch, so there are as few as the dependencies allow, and beyond the first, none is made
/// for light ops alone.
///
/// Two kinds of op have no stage. A constant is copied into each step that uses it. A conversion, a
/// cast between fp16 and fp32, is left to the runtime wherever it falls between steps.
class Schedule {
 public:
  Schedule(ir::Function& function, Chip chip);

  static bool isOnAne(int stage) { return stage % 2 == 1; }
  /// One more than the last stage, which is the CPU's.
  int stageCount() const { return lastStage_ + 1; }
  /// Nothing for a constant, a conversion, or null: the producer of an input.
  std::optional<int> stageOf(const ir::Operation* op) const;
  bool isConstant(const ir::Operation* op) const { return constants_.contains(op); }
  /// What `value` is a conversion of; `value` itself if it is none.
  ir::Value* unconverted(ir::Value* value) const;

 private:
  enum class Place { cpu, ane, either };

  struct Task {
    Place place;
    /// Earlier tasks that it must not run before.
    llvm::SmallVector<int, 2> after{};
    int stage = 0;
  };

  void collectTasks(const ir::Block& body, Chip chip);
  int earliestStage(const Task& task) const;
  /// For each task, the last stage that leaves room for those after it, which end by `last`.
  std::vector<int> deadlines(int last, bool keepsAneStages) const;

  std::vector<Task> tasks_;
  llvm::DenseMap<const ir::Operation*, int> taskOf_;
  llvm::DenseSet<const ir::Operation*> constants_;
  llvm::DenseSet<const ir::Operation*> conversions_;
  int lastStage_ = 2;
};

}  // namespace milane::passes
