// Forms of a plan that give the same numbers for less work, but that only some chips take.
#pragma once

#include <optional>

#include "runtime/compile/plan.h"

namespace milane::runtime {

/// With each slice at a run-time position moved from the CPU into the ANE step around it. Nothing
/// if that would save no step.
std::optional<Plan> withPositions(const Plan& plan);

/// With each state that one ANE step writes kept by that step in place. Nothing if there is none.
std::optional<Plan> withNativeStates(const Plan& plan);

}  // namespace milane::runtime
