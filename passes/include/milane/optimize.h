// Optimising a program without changing what it is.
#pragma once

#include "milane/error.h"
#include "milane/export.h"
#include "milane/passes.h"
#include "milane/program.h"

namespace milane {

/// For `optimize`.
struct OptimizeOptions {
  /// If any is given, the other flexible inputs take the model's default shapes.
  InputShapes shapes{};
  PassOptions passes{};
  WarningHandler onWarning{};
};

/// Simplifies every function. Precision, opset, and the names and types of inputs and outputs stay
/// as they are, unless shapes are given, and the result is the same on every run. Throws Error if
/// the program is not valid.
MILANE_API Program optimize(const Program& program, const OptimizeOptions& options = {});

}  // namespace milane
