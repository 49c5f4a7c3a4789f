// Finds the mildest treatment under which a function keeps its answer on the simulator.
#pragma once

#include <optional>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "passes/cures/treatment.h"
#include "runtime/compile/plan.h"

namespace milane::runtime {

/// One compiled form of a function.
struct Attempt {
  passes::Treatment treatment;
  Plan plan{};
  std::vector<Diagnostic> warnings{};
  /// If an output stays beyond the tolerance: an error for real inputs, and a warning for made-up
  /// ones.
  std::optional<Diagnostic> miss{};
  /// Nothing if it was not measured.
  std::optional<Accuracy> accuracy{};
  /// What the source leaves in its states on the first sample.
  Tensors states{};
};

/// `compile` fills in the plan and the warnings of an attempt that has its treatment. `source` has
/// the one function, with the shapes that it is compiled for. Gives nothing if that cannot be run.
/// The first attempt has `start`. `states` are as for `samplesFor`. Throws Error if the given
/// inputs are bad.
std::optional<Attempt> measuredAttempt(const ir::Module& source, const CompileOptions& options,
                                       const passes::Treatment& start, const Tensors& states,
                                       llvm::function_ref<void(Attempt&)> compile);

}  // namespace milane::runtime
