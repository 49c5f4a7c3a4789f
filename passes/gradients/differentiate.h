// Reverse-mode differentiation.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include <llvm/ADT/ArrayRef.h>

#include "ir/module.h"

namespace milane::passes {

/// Each op that has a rule, with the parameters that a gradient can reach.
std::multimap<std::string_view, std::vector<std::string_view>> differentiableOps();

/// Throws Error unless `loss` is a float tensor of one element.
void requireScalarLoss(const ir::Value& loss, const Location& caller);

/// Appends to `function` the ops that compute the gradient of `loss` with respect to each of
/// `parameters`, times `seed`. Each has its parameter's type, and is zero if the loss does not
/// depend on it. All are values of the function's own block. `seed` has the type of the loss, or is
/// null for 1.
///
/// New ops take the location of the op that they differentiate. If this throws Error, the function
/// is as it was. `caller` locates the mistakes that belong to no op.
ir::Values differentiate(ir::Function& function, ir::Value& loss,
                         llvm::ArrayRef<ir::Value*> parameters, ir::Value* seed,
                         const Location& caller);

/// Replaces each op that takes a weight which depends on `parameters`, and which MIL or the ANE
/// wants constant, by ops that take it at run time. Throws Error where there are none.
void expandWeightedOps(ir::Function& function, llvm::ArrayRef<ir::Value*> parameters);

}  // namespace milane::passes
