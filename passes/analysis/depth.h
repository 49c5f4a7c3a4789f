// How many ops follow one another.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/operation.h"

namespace milane::passes {

/// The longest chain among the ops of `body` that count.
std::int64_t depthOf(const ir::Block& body, llvm::function_ref<bool(const ir::Operation&)> counts);

}  // namespace milane::passes
