// Showing each weight the inputs that it gets.
#pragma once

#include <span>

#include "passes/compress/weight_table.h"

namespace milane::passes {

/// Runs `function` on all `samples` side by side, and calls `fit` at the last product with each
/// weight that has forms and no fits yet. So only the moments of the weights in use are held.
void calibrate(ir::Function& function, std::span<const Tensors> samples, WeightTable& table,
               llvm::function_ref<void(Weight&, const Feedback*)> fit);

}  // namespace milane::passes
