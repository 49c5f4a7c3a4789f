// Looking into what a compiler wrote.
#pragma once

#include <filesystem>
#include <string>

#include "milane/error.h"

namespace milane::tools {

/// What a compiled folder, a weight file, or one of Apple's `.hwx` files, `.e5` files or E5 bundles
/// holds. The text is for people, so its form may change, and it is safe on a terminal. Throws
/// Error if the file is damaged or of another kind.
std::string inspect(const std::filesystem::path& path, const WarningHandler& onWarning = {});

}  // namespace milane::tools
