// Writing Apple's weight file.
#pragma once

#include <span>

#include "codegen/output_file.h"
#include "ir/weight_placement.h"

namespace milane::codegen {

/// Writes the header, then each blob's record and data at its place. `file` is empty.
void writeWeights(std::span<const ir::PlacedBlob> blobs, OutputFile& file);

}  // namespace milane::codegen
