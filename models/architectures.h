// The kinds of checkpoint that milane builds.
#pragma once

#include "models/decoder.h"

namespace milane::models {

struct Architecture {
  /// Its `model_type`.
  std::string_view name;
  Value (*build)(Decoder&);
  /// The setting that says how many positions it was trained on, and its default.
  std::string_view positionsKey;
  std::int64_t positions;
  /// What transformers calls the model without its head.
  const char* body = "model";
  bool canSlide = true;
};

/// Throws Error if there is none.
const Architecture& architectureOf(const Config& config);

}  // namespace milane::models
