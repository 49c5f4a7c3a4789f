// The name under which Apple's daemon caches a compiled program.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace milane::ane {

/// SHA-256, in hexadecimal.
std::string digest(std::string_view bytes);

/// Sorted, with links followed. Throws Error.
std::vector<std::filesystem::path> filesUnder(const std::filesystem::path& folder);

/// A SHA-256 digest, in hexadecimal, of the name and bytes of every file under `folder`. The daemon
/// trusts the key and may not look at the files, so any change to them must change it. Throws
/// Error.
std::string contentKey(const std::filesystem::path& folder);
/// As if `folder` held just `files`, which are sorted.
std::string contentKey(const std::filesystem::path& folder,
                       const std::vector<std::filesystem::path>& files);

}  // namespace milane::ane
