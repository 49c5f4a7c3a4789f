// Filling folders that several processes share. Everything throws std::system_error.
#pragma once

#include <filesystem>
#include <string_view>

namespace milane::ane {

/// Makes `folder`, for this user alone, and its parents. If it exists it must be this user's own
/// folder, and no link.
void makePrivateFolder(const std::filesystem::path& folder);

// These leave a file alone if it is right, and otherwise replace it in one step with a regular
// file. They return whether they wrote. The caller holds a FolderTurn.
bool ensureFile(const std::filesystem::path& file, std::string_view bytes);
/// On APFS the copy shares the original's blocks.
bool ensureCopy(const std::filesystem::path& original, const std::filesystem::path& copy);

}  // namespace milane::ane
