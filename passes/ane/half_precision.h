#pragma once

#include "passes/pass.h"

namespace milane::passes {

/// Makes each op that the ANE can run compute in fp16, with casts where it meets fp32: at the
/// function's inputs and outputs, and at ops that stay on the CPU. This changes rounding.
///
/// A finite constant stays finite, with a warning if it was beyond fp16's range, and an epsilon
/// stays above zero.
bool lowerToHalf(Function& function, PassContext& context);

}  // namespace milane::passes
