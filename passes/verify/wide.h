#pragma once

#include <memory>

#include "ir/module.h"

namespace milane::passes {

/// A copy of `module` for the interpreter in which everything that was fp16 is fp32, so that no
/// result is rounded to fp16. Its ops are in the same order, with the same names and locations.
std::unique_ptr<ir::Module> widened(const ir::Module& module);

}  // namespace milane::passes
