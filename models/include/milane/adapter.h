// LoRA: small matrices that are trained beside the frozen ones of a Checkpoint.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "milane/export.h"
#include "milane/tensor.h"

namespace milane {

struct AdapterOptions {
  /// How the names of the matrices to adapt end, such as "q_proj" or "layers.0.mlp.up_proj". By
  /// default, those of the queries and the values.
  std::vector<std::string> targets{};
  std::int64_t rank = 8;
  double alpha = 16;
  std::uint64_t seed = 0;
};

/// An adapted matrix is W + alpha / rank * B A.
struct MILANE_API Adapter {
  std::int64_t rank = 0;
  double alpha = 0;
  /// Each A and B by its name in PEFT, which is also its name as a parameter.
  Tensors weights{};

  /// A folder with `adapter_config.json` and `adapter_model.safetensors`, as PEFT writes it. Throws
  /// Error, which names any setting that milane would get wrong.
  static Adapter open(const std::filesystem::path& folder);
  /// Writes those two files, whole or not at all. A folder is replaced only if it holds no others.
  void save(const std::filesystem::path& folder) const;
};

}  // namespace milane
