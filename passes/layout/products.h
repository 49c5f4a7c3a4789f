#pragma once

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// The ANE is a convolution engine, and wants the long axis last. This turns each `linear`, and
/// each `matmul` with one constant matrix, into a 1x1 `conv` on `[N, C, 1, S]`, between the
/// reshapes and transposes that keep its meaning. Only the order of summation changes.
bool convertProducts(Function& function, PassContext& context);
Patterns productPatterns();

}  // namespace milane::passes
