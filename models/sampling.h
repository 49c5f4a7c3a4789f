// Choosing the next token.
#pragma once

#include <random>

#include "milane/language.h"

namespace milane::models {

class Sampler {
 public:
  /// `options` must outlive it. Throws Error if they are out of range.
  explicit Sampler(const GenerateOptions& options);

  /// The same seed gives the same tokens on every platform. `logits` are finite.
  std::int32_t operator()(std::span<const float> logits);

 private:
  const GenerateOptions& options_;
  std::mt19937_64 random_;
};

}  // namespace milane::models
