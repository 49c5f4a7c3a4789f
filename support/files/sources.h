// The files that an input is made of: where they may lie, and that no output takes their place.
#pragma once

#include <filesystem>
#include <vector>

namespace milane::inline support {

/// The files that an input is made of. Some may not exist.
using Sources = std::vector<std::filesystem::path>;

/// `path`, which a file gives, names something in that file's folder or below it. Links may lead
/// anywhere.
bool staysInside(const std::filesystem::path& path);

/// The two name one regular file, through whatever links.
bool isSameFile(const std::filesystem::path& a, const std::filesystem::path& b);

/// Throws Error if `output` is one of `sources`, or is a folder that holds one, or a link to one.
void requireApart(const std::filesystem::path& output, const Sources& sources);

}  // namespace milane::inline support
