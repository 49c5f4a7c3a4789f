// Choosing among the fits of each weight.
#pragma once

#include "passes/compress/weight_table.h"

namespace milane::passes {

/// Sets the choice of each weight that has several fits, for the fewest bytes at which `measure`
/// stays within `tolerance`. That gives the error of the model with the choices as they are, and is
/// called under 50 times, however many weights there are.
void chooseFits(std::deque<Weight>& weights, double tolerance,
                llvm::function_ref<double()> measure);

}  // namespace milane::passes
