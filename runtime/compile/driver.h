// The one way from a program to what `compile` makes of it. It touches no device.
#pragma once

#include "runtime/compile/plan.h"

namespace milane::runtime {

/// Whether flexible inputs take their given, listed or default shapes.
enum class Sizes { fixed, asDeclared };

/// What happens if the given inputs stay beyond the tolerance.
enum class Misses { fail, pass };

/// Throws Error. `compileForPackage` is its twin for a package.
Plans compileToSteps(const Program& program, const CompileOptions& options, Sizes sizes,
                     Misses misses = Misses::fail);

}  // namespace milane::runtime
