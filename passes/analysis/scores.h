// The values that nothing but a softmax sees.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "ir/operation.h"
#include "passes/vocabulary.h"

namespace milane::passes {

using ValueSet = llvm::DenseSet<const Value*>;

/// Attention scores and their masks: every path from such a value ends in a `softmax`, through ops
/// that only add, scale, choose, compare or move. A very low element there means "leave it out",
/// and how low hardly matters.
ValueSet scoresOf(const Block& body);

}  // namespace milane::passes
