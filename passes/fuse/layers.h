// Reading the settings of an op, and making it again with other arguments.
#pragma once

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// `op` follows its function's opset, and its axes, sizes, flags and epsilon are plain constants,
/// so a StaticCall can read them. Any integer argument but `data` counts as such a setting.
bool hasKnownSettings(const Operation& op, std::string_view data = {});

/// `value` is a constant, plain or compressed.
bool isStored(const Value& value);

/// The producer of `value`, if it is a `kind` and has known settings.
Operation* knownProducer(const Value* value, Op kind);

/// As `knownProducer`, and it can be merged into `user`: nothing else uses it, and it is in the
/// same block, so that no work moves into a loop.
Operation* privateProducer(const Operation& user, const Value* value, Op kind);

/// A new op like `op`, with `changes` in place of the arguments of the same names.
Value* rebuild(Rewriter& rewriter, const Operation& op,
               std::initializer_list<NamedArgument> changes);

/// The order that undoes the transposition `perm`.
Shape undoing(Ints perm);

/// The order that makes `axis` the channel axis, 1, and keeps the others as they follow each other.
Shape asChannels(int64_t axis, int64_t rank);

}  // namespace milane::passes
