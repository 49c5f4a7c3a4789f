// Changes to MIL text that tend to leave it well formed, so that they reach inference and kernels.
#pragma once

#include <string>

#include "fuzz/harness/target.h"

namespace milane::fuzz {

/// Replaces a number, a name or a quoted word with another of its kind, resizes a list, or gives a
/// literal another shape.
void mutateMil(std::string& text, Random& random);

}  // namespace milane::fuzz
