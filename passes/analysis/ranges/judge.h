// Says what the chip does wrong at one op, when that op is given the right operands.
#pragma once

#include <optional>

#include "ir/operation.h"
#include "ir/schema/call.h"
#include "milane/chip.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/vocabulary.h"

namespace milane::passes {

/// An error matters from this share of a value on, as `errorOf` measures it.
inline constexpr double faultTolerance = 0.02;

/// A warning at `value`. "{}" in `message` stands for its name.
Diagnostic faultAt(const Value& value, std::string_view code, std::string_view message,
                   std::string fix);

/// For an input, or a constant that is used as data.
std::optional<Diagnostic> faultOfGiven(const Value& value, const Extent& extent);

/// `call` gave `wide` in fp32 as result `index`, from operands that fp16 can hold, or that hold
/// infinities. This runs it again on the simulator, with all of them rounded to fp16.
std::optional<Diagnostic> faultOfResult(const Call& call, std::size_t index, const Tensor& wide,
                                        const Extent& extent, Chip chip);

/// The largest magnitude that the chip gives as that result. Nothing for a mere copy.
std::optional<double> ceilingOf(const Call& call, std::size_t index, Chip chip);

}  // namespace milane::passes
