// A Hugging Face folder with random weights, and what its model computes.
#pragma once

#include "harness/plain_layers.h"
#include "harness/scratch.h"
#include "milane/language.h"

namespace milane::test {

class TinyCheckpoint {
 public:
  static constexpr int width = 32, headSize = 8, layers = 2, positions = 64;

  /// `type` is its `model_type`.
  explicit TinyCheckpoint(std::string type, int vocabulary = 50);

  /// Writes `weights`, and a config with these members after the usual ones. Returns the folder.
  const std::filesystem::path& save(const std::string& members = "") const;
  /// After each token.
  Rows logits(const Tokens& tokens) const;

  /// By their names in the file.
  Tensors weights;
  /// For each layer.
  std::vector<PlainAttention> attentions;

 private:
  Row norm(Row x, const std::string& name) const;
  Row dense(const Row& x, const std::string& name) const;
  void applyLayer(Rows& rows, int layer) const;

  std::string type_;
  bool isGpt2_, isGemma_;
  Scratch folder_;
};

/// So many, the same each time, and below 50.
Tokens someTokens(int count);

}  // namespace milane::test
