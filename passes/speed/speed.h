// What a hand port would do to run faster. All of it is exact in real arithmetic.
#pragma once

#include "passes/pass.h"

namespace milane::passes {

/// Does less work: takes slices early, keeps constants small, and frees the channels for `layout`.
bool economise(Function& function, PassContext& context);
Patterns economyPatterns();

/// Cuts attention and weights into the pieces that the chip is fastest at.
bool tile(Function& function, PassContext& context);

/// A part of the result of `op` along `axis`, made by the same op on parts of its operands.
/// `partOf` gives those.
using PartOf = llvm::function_ref<Value*(Value* operand, int64_t axis)>;
Value* onParts(const Operation& op, int64_t axis, PartOf partOf, OpBuilder& builder);
/// `onParts` can take it apart along that axis of its one result.
bool worksByParts(const Operation& op, int64_t axis);

}  // namespace milane::passes
