// Spells out the memory layout of an ANE step's ports.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"

namespace milane::passes {

/// Turns each tensor port of `step` into the `tensor_buffer` that `bufferFor` gives for its type,
/// with the conversions that Core ML writes. Names stay. So do scalars, which have no strides.
/// `step` has one function, and is ready to print before and after.
void useBufferPorts(ir::Module& step, llvm::function_ref<ir::Type(const ir::Type&)> bufferFor);

}  // namespace milane::passes
