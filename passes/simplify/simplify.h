// Rewrites that make a function smaller and leave its numbers exactly as they are, but for the sign
// of a zero to which 0 is added.
#pragma once

#include <span>

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// Applies all of the patterns below, with `mergeCommonOps`, until nothing changes.
/// Returns whether anything did.
bool simplify(Function& function, PassContext& context);
Patterns simplifyPatterns();

/// Common subexpressions. Returns whether it found any.
bool mergeCommonOps(Function& function);

/// Axes, flags and scalars are easier to read inside the op that uses them.
void inlineSmallConstants(Function& function);

// One list for each file in this folder.
std::span<const Pattern> foldingPatterns();
std::span<const Pattern> castPatterns();
std::span<const Pattern> reshapingPatterns();
std::span<const Pattern> compressedWeightPatterns();
std::span<const Pattern> sizePatterns();
std::span<const Pattern> elementwisePatterns();
std::span<const Pattern> noOpPatterns();
std::span<const Pattern> slicePatterns();
std::span<const Pattern> joinPatterns();
std::span<const Pattern> updatePatterns();
std::span<const Pattern> padPatterns();
std::span<const Pattern> controlFlowPatterns();

}  // namespace milane::passes
