// Questions that patterns ask about ops and values. None of them changes anything.
#pragma once

#include <optional>
#include <string_view>

#include "ir/eval/datum.h"
#include "ir/operation.h"
#include "passes/vocabulary.h"

namespace milane::passes {

/// The producer of `value`, if it is a `kind` and `value` has no other use.
Operation* soleProducer(const Value* value, Op kind);

/// The number that every element of a numeric or bool constant has. It has at least one.
std::optional<double> uniformValue(const Value& value);

/// The order of a `transpose`, counted from 0. Nothing for another op or an order not yet known.
std::optional<Shape> permOf(const Operation& op);

/// The tensor whose elements `op` only regroups, as reshape, squeeze and expand_dims do; or null.
Value* regrouped(const Operation* op);

/// `op` regroups a tensor of known sizes, and only adds, drops or moves axes of size 1.
bool onlyMovesUnits(const Operation& op);

/// What `op` gives with `elements`, of any type and shape, in place of its operand `x`. Its other
/// operands are constants. Throws Error.
Data evaluateOn(const Operation& op, const Value& x, const Tensor& elements);

}  // namespace milane::passes
