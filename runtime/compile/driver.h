// The one way from a program to what `compile` makes of it. It touches no device.
#pragma once

#include "runtime/compile/plan.h"

namespace milane::runtime {

/// Whether flexible inputs take their given or default shapes.
enum class Shapes { fixed, asDeclared };

/// Throws Error. `compileForPackage` is its twin for a package.
Plan compileToSteps(const Program& program, const CompileOptions& options, Shapes shapes);

}  // namespace milane::runtime
