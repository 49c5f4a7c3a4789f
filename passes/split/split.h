// Rewrites ops that suit the ANE but for their size into ops that fit it.
#pragma once

#include "passes/pass.h"
#include "target/limits.h"

namespace milane::passes {

/// Brings ranks, axes, inner sizes and windows within `limits`, for the fp16 ops that `chip` runs.
/// Sums of parts round once for each part; everything else keeps its bits.
///
/// What remains oversize is for a CPU step: ops with no cure, and the slices, reshapes and concats
/// next to them and to the function's ports. `simplify` would undo much of this.
bool splitToFit(Function& function, Chip chip, const target::Limits& limits);

inline bool splitForAne(Function& function, PassContext& context) {
  return splitToFit(function, context.target, target::limitsOf(context.target));
}

}  // namespace milane::passes
