// Rewrites that make one op of several. The result is the same in real arithmetic, but unlike those
// of `simplify`, many of them round differently.
#pragma once

#include <span>

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// Applies all of the patterns below. They expect what `simplify` leaves, with constants folded and
/// equal ops merged, and leave it transposes and reshapes to fold. Returns whether anything
/// changed.
bool fuse(Function& function, PassContext& context);
Patterns fusePatterns();

// Functions that are spelled out in arithmetic.
std::span<const Pattern> meanPatterns();
std::span<const Pattern> geluPatterns();
std::span<const Pattern> rectifierPatterns();
std::span<const Pattern> normPatterns();
std::span<const Pattern> embeddingPatterns();

// Ops that a neighbour can do the work of.
std::span<const Pattern> affinePatterns();
std::span<const Pattern> convolutionPatterns();
std::span<const Pattern> reflectionPatterns();
std::span<const Pattern> pixelShufflePatterns();

}  // namespace milane::passes
