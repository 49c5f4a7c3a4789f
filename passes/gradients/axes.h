// Summing, cutting and spreading tensors of known, non-zero sizes, with ops that the ANE runs.
#pragma once

#include "ir/op_builder.h"
#include "ir/ops/slicing.h"
#include "passes/rewrite/expression.h"

namespace milane::passes::gradients {

Value* zeros(OpBuilder& builder, const Type& type);

/// `x / count`, by factors that are normal numbers in fp16.
Expression share(const Expression& x, int64_t count);

/// The reverse of broadcasting: sums `x` where `shape` has size 1, and repeats it where it has.
Value* fitted(OpBuilder& builder, Value* x, const Shape& shape);

/// `coefficients`, which span `axes` of a tensor of `shape`, with size 1 at the others.
Value* spanning(OpBuilder& builder, Value* coefficients, const Shape& shape, const Shape& axes);

/// The part of `x` that `cut` names along `axis`. The axis stays.
Value* taken(OpBuilder& builder, Value* x, int64_t axis, const Cut& cut);

/// The transpose of `taken`: `part` in its places along an axis of `size`, and zeros elsewhere.
Value* placed(OpBuilder& builder, Value* part, int64_t axis, Cut cut, int64_t size);

/// Adds elements at both ends of `axis`. A negative number removes them.
Value* bordered(OpBuilder& builder, Value* x, int64_t axis, int64_t before, int64_t after,
                double filler = 0);

/// `sum + term`, or `term` if `sum` is null.
Value* accumulated(OpBuilder& builder, Value* sum, Value* term);

Value* concatenation(OpBuilder& builder, const Values& parts, int64_t axis);

}  // namespace milane::passes::gradients
