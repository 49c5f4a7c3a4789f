// Fixing the sizes of flexible inputs.
#pragma once

#include "ir/module.h"
#include "milane/passes.h"
#include "support/diagnostics.h"

namespace milane::passes {

/// Gives each input with a `?` its shape: from `shapes`, else the one that the function lists along
/// with those, else its default if there is one. `simplify` then carries the sizes through. Throws
/// Error for a shape that does not fit.
void fixInputShapes(ir::Module& module, const InputShapes& shapes);

/// The sets of shapes for which to compile each function of `module`, the default first: those of
/// `given` that it takes, or if that is none, each set that it lists. Throws Error for a shape that
/// no function takes.
std::vector<std::vector<InputShapes>> shapesToCompile(const ir::Module& module,
                                                      const InputShapes& given);

/// Warns of each of `shapes` that is outside what a function of `module` says it takes.
void warnOfUnlistedShapes(const ir::Module& module, const InputShapes& shapes,
                          const WarningHandler& onWarning);

/// Throws `error`. If sizes may have caused it, it then says which ones `fixInputShapes` chose for
/// the flexible `source`.
[[noreturn]] void blameShapes(const Error& error, const ir::Module& source,
                              const InputShapes& shapes);

/// The ANE takes only known sizes, so says what to do about each input that still has a `?`.
void warnOfFlexibleInputs(const ir::Function& function, Diagnostics& diagnostics);

}  // namespace milane::passes
