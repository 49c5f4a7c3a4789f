// Telling E5 files and their bundles from other things. This does without FlatBuffers, so that a
// program which only loads MIL links none of it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace milane::formats {

inline constexpr std::uint16_t e5Magic = 0xE4E5;

/// `bytes` have the magic number in its place. They may be damaged elsewhere.
bool hasE5Magic(std::string_view bytes);

/// The `.e5` files in `folder`, and in the `.bundle` folders that it has for each chip, in order.
std::vector<std::filesystem::path> e5FilesIn(const std::filesystem::path& folder);

}  // namespace milane::formats
