// Rewrites ops that the ANE cannot run, or runs unsafely in fp16, into ops that it can.
#pragma once

#include <span>

#include "passes/pass.h"
#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// An op is rewritten only if what takes its place can go to the ANE. Returns whether any was.
bool legalise(Function& function, PassContext& context);
Patterns legalisePatterns();

/// `value` is a float or bool tensor of known size, not empty, and of a rank that the ANE has.
bool hasAneType(const Value& value);

/// Nothing but its name keeps `op` from the ANE: it is in no nested block, its tensors have ANE
/// types, and its indices and settings are plain constants, which a StaticCall can read.
bool hasAneOperands(const Operation& op);

/// Writes out each `while_loop` whose trip count is fixed, and turns each cheap `cond` into
/// `select`. Returns whether there was any.
bool flattenControlFlow(Function& function, const PassContext& context);

// One list for each file in this folder.
std::span<const Pattern> attentionPatterns();
std::span<const Pattern> functionPatterns(Chip chip);
std::span<const Pattern> gatherPatterns();
std::span<const Pattern> imagePatterns(Chip chip);
std::span<const Pattern> listPatterns();
std::span<const Pattern> longNormPatterns(Chip chip);
std::span<const Pattern> logicPatterns();
std::span<const Pattern> maskPatterns();
std::span<const Pattern> overflowPatterns();
std::span<const Pattern> paddingPatterns(Chip chip);
std::span<const Pattern> recurrentPatterns();
std::span<const Pattern> scanPatterns();
std::span<const Pattern> scatterPatterns();

}  // namespace milane::passes
