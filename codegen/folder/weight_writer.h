// Writing Apple's weight file.
#pragma once

#include <filesystem>
#include <span>

#include "ir/weights/weight_placement.h"

namespace milane::codegen {

/// Creates `path` with the header, and each blob's record and data at its place. Throws
/// std::system_error if writing fails.
void writeWeights(std::span<const ir::PlacedBlob> blobs, const std::filesystem::path& path);

}  // namespace milane::codegen
