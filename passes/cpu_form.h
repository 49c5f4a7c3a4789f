// What the interpreter runs in the place of a module that would be slow as it is written.
#pragma once

#include <memory>

#include "ir/module.h"

namespace milane::passes {

// Each takes a module of one function, and gives a changed copy, or null if none is needed.

/// A chain of concats or of updates copies its tensor once for each link, so a long one becomes one
/// op. The numbers stay exactly the same.
std::unique_ptr<ir::Module> withChainsJoined(const ir::Module& module);

/// That, and for ONNX, whose exporters spell out norms, activations and biases, the fusions that
/// take no memory.
std::unique_ptr<ir::Module> cpuForm(const ir::Module& module);

}  // namespace milane::passes
