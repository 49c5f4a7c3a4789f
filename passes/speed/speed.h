// What a hand port would do to run faster. All of it is exact in real arithmetic.
#pragma once

#include "passes/pass.h"
#include "passes/rewrite/selection.h"
#include "target/speeds.h"

namespace milane::passes {

/// Does less work: takes slices early, keeps constants small, and frees the channels for `layout`.
bool economise(Function& function, PassContext& context);
Patterns economyPatterns();

/// Cuts attention and weights into the pieces that the chip is fastest at.
bool tile(Function& function, PassContext& context);

/// Attention, ending at `last`, whose scores outgrow the chip -> the same on a few heads and
/// queries at a time, where the trips through memory that this saves take longer than its new
/// layers. No rounding changes.
bool tileAttention(Operation& last, const target::Speeds& speeds, OpBuilder& builder);
/// Attention of a few queries to a long history -> the same on 2,048 keys at a time. That is
/// recorded to save 14 to 38%, and a whole history of 32,768 to fail. Each partial sum is rounded.
bool tileHistory(Operation& last, const target::Speeds& speeds, OpBuilder& builder);

/// `count` places in so many runs, which differ by one place at most.
std::vector<Run> evenRuns(int64_t count, int64_t runCount);

/// A part of the result of `op` along `axis`, made by the same op on parts of its operands.
/// `partOf` gives those.
using PartOf = llvm::function_ref<Value*(Value* operand, int64_t axis)>;
Value* onParts(const Operation& op, int64_t axis, PartOf partOf, OpBuilder& builder);
/// `onParts` can take it apart along that axis of its one result.
bool worksByParts(const Operation& op, int64_t axis);

}  // namespace milane::passes
