// What can be told of a value's size with no data.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "passes/analysis/scores.h"

namespace milane::passes {

/// The values that grow with a float input, since no norm or saturating op lies between. Made-up
/// inputs say little of how large they get.
ValueSet unboundedValues(const Block& body);

/// An infinity in `value` would be an overflow, and not data: it comes from a product or a bounded
/// op, and neither from an input nor from a mask.
bool staysFinite(const Value& value);

/// Magnitudes that no input can make a value pass. It must not outlive a change to the IR.
class Bounds {
 public:
  /// Infinite if none is known.
  double of(const Value& value, int depth = 48);

 private:
  double compute(const Operation& op, int depth);

  llvm::DenseMap<const Value*, double> known_;
};

}  // namespace milane::passes
