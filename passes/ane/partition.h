// Splits a function into steps, each of which runs on one device.
#pragma once

#include <memory>
#include <vector>

#include "ir/module.h"
#include "ir/names.h"
#include "milane/chip.h"
#include "milane/error.h"

namespace milane::passes {

struct PlannedStep {
  bool onAne;
  /// One function, `main`, ready to print.
  std::unique_ptr<ir::Module> module;
  /// For each op of it that the ANE cannot run, why not.
  std::vector<Diagnostic> causes{};
};

/// Steps run in order. Each takes its inputs by name from the function's inputs or the outputs of
/// earlier steps, and the function's outputs are found by name in the same way. A name may be fp16
/// on one side and fp32 on the other; whoever runs the steps converts it.
std::vector<PlannedStep> partition(ir::Function& function, ir::Version version, Chip chip,
                                   std::int64_t stepBytes = macStepBytes);

/// The same, with the ops that `goesToAne` picks.
std::vector<PlannedStep> partitionBy(ir::Function& function, ir::Version version, Chip chip,
                                     llvm::function_ref<bool(const ir::Operation&)> goesToAne);

/// Makes two ANE steps of one. What passes between them takes its names from `names`.
std::vector<PlannedStep> halve(const ir::Module& step, ir::NamePool& names);

}  // namespace milane::passes
