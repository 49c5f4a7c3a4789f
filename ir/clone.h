// Copying IR. Tensor data is shared, never copied.
#pragma once

#include <memory>

#include <llvm/ADT/DenseMap.h>

#include "ir/module.h"

namespace milane::ir {

/// From original values to their copies.
using ValueMap = llvm::DenseMap<const Value*, Value*>;

/// A copy of `op` and its blocks. Operands go through `map`, or stay if it lacks them, and every
/// value that `op` defines is added to it.
std::unique_ptr<Operation> clone(const Operation& op, ValueMap& map);

/// A copy of `module`, with just the function `only` if that is given.
std::unique_ptr<Module> clone(const Module& module, const Function* only = nullptr);

}  // namespace milane::ir
