// Tells whether running a function is cheap. A valid program may loop for ever or fill the memory,
// and neither is a finding.
#pragma once

#include <optional>

#include "ir/module.h"

namespace milane::fuzz {

/// Inputs on which the verified `function` ends or fails after few ops, on small tensors only.
/// Finds that out by running it, and inferring each op's results before computing them.
std::optional<Tensors> cheapInputs(const ir::Function& function);

}  // namespace milane::fuzz
