// Decides which constants a model keeps in its weight file, and where.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/module.h"
#include "ir/tensor/pool.h"

namespace milane::ir {

/// The weight file of a model that milane writes, relative to its folder.
inline constexpr std::string_view weightFileName = "weights/weight.bin";

struct PlacedBlob {
  std::uint64_t offset;  ///< Of its record.
  Tensor data;
};

/// Where the next record may start.
std::uint64_t endOfBlob(const PlacedBlob& blob);

/// Points every literal that belongs in the weight file, or was in one, at its new place there.
/// Returns the blobs in order. Literals that share their memory share a blob, and no data
/// is touched. Throws Error if the module was read without weights that it has.
std::vector<PlacedBlob> placeWeights(Module& module, std::string_view file = weightFileName);

/// Makes the literals of `module` share their memory with any equal ones that `pool` has met.
void shareEqualWeights(Module& module, TensorPool& pool);

}  // namespace milane::ir
