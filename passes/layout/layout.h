// Chooses the order of every tensor's axes for the whole graph at once. search.cpp works through
// an example. Only elements move, so the numbers change by no more than the order of a sum does.
#pragma once

#include "passes/pass.h"
#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// Removes transposes by running the ops between them in another order. Returns whether it did.
bool reduceTransposes(Function& function);

/// Brings the ops around convolutions into their `[N, C, 1, S]` form.
bool layOutForAne(Function& function, PassContext& context);

/// What `layOutForAne` ends with.
Patterns layoutPatterns();

}  // namespace milane::passes
