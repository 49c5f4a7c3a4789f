// `check` for a compiled folder.
#pragma once

#include <filesystem>
#include <vector>

#include "milane/check.h"
#include "milane/read.h"

namespace milane::tools {

/// Reads each step, checks that they fit together, and applies the rules of `targets`, or else of
/// the folder's chip, to the ANE steps. Throws Error.
std::vector<Finding> checkCompiled(const std::filesystem::path& folder, const ReadOptions& options,
                                   std::vector<Chip> targets);

}  // namespace milane::tools
