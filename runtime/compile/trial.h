// Trying a plan on the simulator, and holding it against its source.
#pragma once

#include "ir/eval/arithmetic.h"
#include "milane/accuracy.h"
#include "passes/analysis/ranges/inspection.h"
#include "runtime/compile/plan.h"

namespace milane::runtime {

// Inputs conform to the ports. Results are the outputs, and the last value of each state.
// Random ops draw the same numbers in each of these runs.

/// In fp32, whatever it declares.
Tensors referenceOf(const ir::Function& function, const Tensors& inputs,
                    ir::WideArithmetic&& wide = {});

/// With its ANE steps on the simulator of its chip. It refuses no input for its range.
Tensors simulate(const Plan& plan, const Tensors& inputs);

std::vector<OutputError> errorsOf(const Tensors& expected, const Tensors& actual);

/// Takes `inspection` through the steps, and gives the error of each result against the same steps
/// in fp32. A plan that is not compiled has every float as fp16.
std::vector<OutputError> inspect(const Plan& plan, passes::Inspection& inspection);

/// Raises each of `worst` to its like in `errors`, or starts it as those.
void keepWorst(std::vector<OutputError>& worst, const std::vector<OutputError>& errors);

}  // namespace milane::runtime
