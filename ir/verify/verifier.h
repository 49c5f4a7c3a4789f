// Checks that a module is well-formed and well-typed.
#pragma once

#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::ir {

/// Reports every independent error, and sets `isVerified` if `diagnostics` then holds none.
///
/// An operand with no value stands for a mistake that the reader has reported; its op is skipped.
void verify(Module& module, Diagnostics& diagnostics);

/// The same, throwing Error and dropping warnings.
void verify(Module& module);

/// For what was read from text or a package. In memory, a port may have such a name.
void reportReservedNames(const Module& module, Diagnostics& diagnostics);

}  // namespace milane::ir
