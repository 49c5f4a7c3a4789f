// Keeps from fp16 what it cannot carry, as far as that can be told with no data. Such an op is
// rewritten or else pinned, which leaves it in fp32 on the CPU.
#pragma once

#include <span>
#include <string>

#include "passes/pass.h"

namespace milane::passes {

/// The pass: it runs on the program as its author wrote it, before `legalise` adds formulas.
bool keepPrecision(Function& function, PassContext& context);
Patterns precisionPatterns();

/// Pins the op that gives each of these values, and those that read it. Throws Error for a name
/// that no function has.
void pinByName(Module& module, std::span<const std::string> names);

// One for each file in this folder. `fp16` runs the last two, once every constant is final.

/// fp32 values that may be whole numbers, on their way to an op that needs every digit.
void pinWholeNumbers(Function& function);
/// The fp32 sections of an fp16 model.
void pinIslands(Function& function, Treatment* treatment);
/// Logarithms and divisions of what may be too small for fp16.
void pinGuards(Function& function, const PassContext& context);
/// The ops on constants that are too large or too small for fp16, until the values are in range.
void pinMisfits(Function& function);

/// An fp32 constant, all one number and too small for fp16, that is added, compared or used as a
/// floor. What matters is that it is not zero.
bool isSmallGuard(const Operand& operand);
/// Each use adds `value` to something else that is computed, beside which a tiny value is nothing.
bool isOnlyAdded(const Value& value);

/// The pin of a `mul` that takes a value into fp16's range or out of it.
inline constexpr char rescalesOnCpu[] = "fp16 cannot hold the value on one side of it";

/// An op keeps its first reason. Constants need none.
void pin(Operation& op, const char* reason);

}  // namespace milane::passes
