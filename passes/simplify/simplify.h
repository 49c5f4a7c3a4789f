// Rewrites that make a function smaller and leave its numbers exactly as they are.
#pragma once

#include <span>

#include "passes/rewriter.h"

namespace milane::passes {

/// Applies all of the patterns below, with `mergeCommonOps`, until nothing changes.
/// Returns whether anything did.
bool simplify(Function& function);

/// Common subexpressions. Returns whether it found any.
bool mergeCommonOps(Function& function);

/// Axes, flags and scalars are easier to read inside the op that uses them.
void inlineSmallConstants(Function& function);

// One list for each file in this folder.
std::span<const Pattern> foldingPatterns();
std::span<const Pattern> castPatterns();
std::span<const Pattern> reshapingPatterns();
std::span<const Pattern> compressedWeightPatterns();

}  // namespace milane::passes
