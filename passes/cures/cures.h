// The cures that need measuring. They know no model by name: they go by the structure of the graph,
// and by the sizes that its values have on the samples.
#pragma once

#include "passes/cures/treatment.h"
#include "passes/pass.h"

namespace milane::passes {

/// The pass. It does nothing for a function that has no Treatment with samples.
bool applyCures(Function& function, PassContext& context);

/// What each cure works with.
struct Patient {
  Function& function;
  Treatment& treatment;
  Chip chip;
  /// In fp32, over all samples. It has the inputs, and the results of top-level ops but `const`.
  llvm::DenseMap<const Value*, Extent> extents{};

  /// Puts a cure into the report.
  void note(const Value& value, std::string what) const;
};

// Exact in real arithmetic.

/// A softmax ignores what is common to a row. So a bias of the keys is dropped, and a layer that
/// gives logits has its mean row taken out. This needs no extents.
void dropCommonOffsets(Patient& patient);
/// Takes their mean out of keys whose scores are large.
void centreKeys(Patient& patient);

/// Holds values at powers of two of themselves, so that fp16 and the accumulator suit them, and
/// pins the ops whose values still do not fit.
void rescale(Patient& patient);

/// Spells `silu`, `gelu` and `sigmoid` out through `tanh`, whose table is finer.
void refineActivations(Patient& patient);

}  // namespace milane::passes
