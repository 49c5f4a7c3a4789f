// Fixing the sizes of flexible inputs.
#pragma once

#include "ir/module.h"
#include "milane/passes.h"
#include "support/diagnostics.h"

namespace milane::passes {

/// Gives each input with a `?` its shape from `shapes`, else its function's default shape if there
/// is one. `simplify` then carries the sizes through. Throws Error for a shape that does not fit.
void fixInputShapes(ir::Module& module, const InputShapes& shapes);

/// The ANE takes only known sizes, so says what to do about each input that still has a `?`.
void warnOfFlexibleInputs(const ir::Function& function, Diagnostics& diagnostics);

}  // namespace milane::passes
