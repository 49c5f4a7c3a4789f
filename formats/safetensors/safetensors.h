// Reading .safetensors files: the size of a header, the header in JSON, then the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "milane/tensor.h"
#include "milane/weights.h"

namespace milane::formats {

/// A tensor whose type and size are checked, and whose bytes have not been touched.
struct StoredTensor {
  DType dtype;
  Shape shape;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  /// Why it cannot be read, which is no error until someone asks for it.
  std::optional<Diagnostic> refusal{};

  /// Shares the bytes, unless they are misaligned or are bools other than 0 and 1. Throws Error.
  Tensor load() const;
};

struct StoredTensors {
  std::map<std::string, StoredTensor, std::less<>> byName;
  Metadata metadata;
};

/// Throws Error.
StoredTensors readSafetensors(const std::filesystem::path& file);

/// The tensors that a `model.safetensors.index.json` lists, from the files beside it. Throws Error.
StoredTensors readShardedSafetensors(const std::filesystem::path& index);

}  // namespace milane::formats
