// Writing the steps of a compiled folder, with each weight stored once.
#pragma once

#include <filesystem>
#include <span>

#include "codegen/folder/manifest.h"

namespace milane::codegen {

/// Makes the folder of each step at its `path` inside `folder`. Steps that have the same weights
/// share a file: one has it, and the others have a symbolic link. Throws as `writeModel` does.
void writeSteps(std::span<const ManifestStep> steps, const std::filesystem::path& folder);

/// Whether one program may hold two sets of weights, of which the second brings `added` new bytes.
bool fitsOneProgram(std::int64_t first, std::int64_t second, std::int64_t added);

}  // namespace milane::codegen
