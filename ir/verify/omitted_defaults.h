// coremltools fills in a parameter that has a default, but Apple's ANE compiler does not.
#pragma once

#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::ir {

/// Warns of each default that is relied on, once in a function for each op and parameter, and shows
/// the argument to write. Ops that have errors are passed over.
void warnOfOmittedDefaults(Module& module, Diagnostics& diagnostics);

}  // namespace milane::ir
