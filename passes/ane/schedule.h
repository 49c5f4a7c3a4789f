// Decides in which step each op runs.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include "ir/module.h"
#include "milane/chip.h"

namespace milane::passes {

enum class Side { cpu, ane };

/// A turn of one device. In each round the CPU has one, and then the ANE.
struct Stage {
  int round = 0;
  Side side = Side::cpu;
  /// A turn that is too large for one step has several.
  int part = 0;

  /// This stage if it is on `wanted`, else the one after it, or before it.
  Stage firstOn(Side wanted) const { return {wanted < side ? round + 1 : round, wanted}; }
  Stage lastOn(Side wanted) const { return {wanted > side ? round - 1 : round, wanted}; }
  auto operator<=>(const Stage&) const = default;
};

/// Some stages may be empty. Each ANE stage costs
/// a dispatch, so there are as few as the dependencies allow, and beyond the first, none is made
/// for light ops alone.
///
/// Two kinds of op have no stage. A constant is copied into each step that uses it. A conversion, a
/// cast between fp16 and fp32, is left to the runtime wherever it falls between steps.
class Schedule {
 public:
  using Fits = llvm::function_ref<bool(const ir::Operation&, Chip)>;

  /// `fits` says which ops can go to the ANE.
  Schedule(ir::Function& function, Chip chip, Fits fits);

  /// It is the CPU's.
  Stage lastStage() const { return lastStage_; }
  /// Nothing for a constant, a conversion, or null: the producer of an input.
  std::optional<Stage> stageOf(const ir::Operation* op) const;
  /// `op` has a stage on the ANE.
  void setPart(const ir::Operation& op, int part) { tasks_[taskOf_.lookup(&op)].stage.part = part; }
  bool isConstant(const ir::Operation* op) const { return constants_.contains(op); }
  /// What `value` is a conversion of; `value` itself if it is none.
  ir::Value* unconverted(ir::Value* value) const;

 private:
  struct Task {
    /// Nothing for a light op, which may run on either.
    std::optional<Side> side;
    /// Earlier tasks that it must not run before.
    llvm::SmallVector<int, 2> after{};
    Stage stage{};
  };

  void collectTasks(const ir::Block& body, Chip chip, Fits goesToAne);
  Stage earliestStage(const Task& task) const;
  /// For each task, the last stage that leaves room for those after it, which end by `last`.
  /// `settle` gives a task its stage, from the last one that they leave it.
  std::vector<Stage> deadlines(Stage last, Stage (*settle)(const Task&, Stage)) const;

  std::vector<Task> tasks_;
  llvm::DenseMap<const ir::Operation*, int> taskOf_;
  llvm::DenseSet<const ir::Operation*> constants_;
  llvm::DenseSet<const ir::Operation*> conversions_;
  Stage lastStage_{1, Side::cpu};
};

}  // namespace milane::passes
