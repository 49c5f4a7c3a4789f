// Decides in which step each op runs.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include "ir/module.h"
#include "milane/chip.h"

namespace milane::passes {

/// Stages alternate between the devices, from the CPU at 0. Some may be empty. There are as few ANE
/// stages as the dependencies allow, since each costs a dispatch.
///
/// Two kinds of op have no stage. A constant is copied into each step that uses it. A conversion, a
/// cast between fp16 and fp32, is left to the runtime wherever it falls between steps.
class Schedule {
 public:
  Schedule(ir::Function& function, Chip chip);

  static bool isOnAne(int stage) { return stage % 2 == 1; }

  /// One more than the last stage, which is the CPU's.
  int stageCount() const { return stageCount_; }
  /// Nothing for a constant, a conversion, or null: the producer of an input.
  std::optional<int> stageOf(const ir::Operation* op) const;
  bool isConstant(const ir::Operation* op) const { return constants_.contains(op); }
  /// What `value` is a conversion of; `value` itself if it is none.
  ir::Value* unconverted(ir::Value* value) const;

 private:
  void placeEarly(const ir::Block& body, Chip chip);
  void delayCpuOps(ir::Block& body);

  llvm::DenseMap<const ir::Operation*, int> stages_;
  llvm::DenseSet<const ir::Operation*> constants_;
  llvm::DenseSet<const ir::Operation*> conversions_;
  int stageCount_ = 1;
};

}  // namespace milane::passes
