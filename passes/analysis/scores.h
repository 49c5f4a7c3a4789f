// The values that nothing but a softmax sees.
#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/DenseSet.h>

#include "ir/operation.h"
#include "passes/vocabulary.h"

namespace milane::passes {

using ValueSet = llvm::DenseSet<const Value*>;

/// Attention scores and their masks: every path from such a value ends in a `softmax`, through ops
/// that only add, scale, choose, compare or move. A very low element there means "leave it out",
/// and how low hardly matters.
ValueSet scoresOf(const Block& body);

/// `value` goes to a softmax over its last axis and nowhere else, in such a way that adding one
/// number to a whole row would change nothing.
bool ignoresRowOffsets(const Value& value);

/// The input `value` of `body` is a mask, in which minus infinity will do for a very low number.
bool isMask(const Value& value, const Block& body);

/// The names under which `value` leaves its function, with its elements at most moved.
std::vector<std::string> copiesGivenOf(const Value& value);

}  // namespace milane::passes
