// Apple's weight file, which BLOBFILE literals point into. docs/formats.md describes it.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "ir/module.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"

namespace milane::ir {

/// What every BLOBFILE path starts with: the folder of the `.mil` file.
inline constexpr std::string_view modelPathPrefix = "@model_path/";

struct WeightFileHeader {
  std::uint32_t blobCount = 0;
  std::uint32_t version = 2;
  std::array<std::byte, 56> reserved{};
};

/// It starts on a 64-byte boundary, and its data follows.
struct BlobRecord {
  static constexpr std::uint32_t expectedMagic = 0xDEADBEEF;

  std::uint32_t magic = expectedMagic;
  std::uint32_t typeCode = 0;
  std::uint64_t byteCount = 0;
  std::uint64_t dataOffset = 0;
  std::uint64_t unusedBits = 0;  ///< In the last byte, for types under 8 bits.
  std::array<std::byte, 32> reserved{};
};

static_assert(sizeof(WeightFileHeader) == 64 && sizeof(BlobRecord) == 64);

/// Nothing if a weight file cannot hold `dtype`.
std::optional<std::uint32_t> blobTypeCode(DType dtype);

/// Checks the record that a BLOBFILE `literal` names, and returns a view of its data, which it does
/// not touch. Throws Error.
Tensor readBlob(const MappedFile& file, const Literal& literal);

/// Reports each BLOBFILE path that is absolute or leaves the model's folder. Opens no file.
void checkWeightPaths(Module& module, Diagnostics& diagnostics);

/// Checks the paths, maps the weight files under `folder`, and gives each BLOBFILE literal its
/// tensor.
void attachWeights(Module& module, const std::filesystem::path& folder, Diagnostics& diagnostics);

/// Those that the literals name, if `folder` is `@model_path`.
Sources weightFilesOf(Module& module, const std::filesystem::path& folder);

}  // namespace milane::ir
