// Telling what milane wrote from what it must not destroy.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace milane::codegen {

/// The least path under `folder`, relative to it, that is no part of a model, a package or a
/// compiled folder as milane writes them.
std::optional<std::string> findStranger(const std::filesystem::path& folder);

}  // namespace milane::codegen
