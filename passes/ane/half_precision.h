#pragma once

#include "passes/pass.h"

namespace milane::passes {

/// Makes each op that the ANE can run compute in fp16, with casts where it meets fp32: at the
/// function's inputs and outputs, and at ops that stay on the CPU. This changes rounding.
///
/// An op that is pinned, or that will be in a CPU step, keeps fp32. A pinned op that was fp16 gets
/// it. An epsilon or a guard stays above zero.
bool lowerToHalf(Function& function, PassContext& context);

}  // namespace milane::passes
