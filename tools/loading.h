// Trying a compiled folder on the Neural Engine.
#pragma once

#include <filesystem>

#include "milane/model.h"

namespace milane::tools {

/// Loads each ANE step of a compiled folder. If that has to halve some, it writes the folder again,
/// and returns how many steps it has gained. Throws Error, or DeviceError.
std::int64_t loadEveryStep(const std::filesystem::path& folder, Route route);

}  // namespace milane::tools
