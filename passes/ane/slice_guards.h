#pragma once

#include "passes/pass.h"

namespace milane::passes {

/// On h13 and h14, a slice that starts inside the last axis turns magnitudes above 4094 into
/// infinity. This divides the operand of each such slice by 16, and multiplies its result again,
/// unless the operand cannot get that large. Elements below 0.001 lose up to four bits.
bool guardSlices(Function& function, PassContext& context);

}  // namespace milane::passes
