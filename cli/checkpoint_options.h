// The options of `compile` for a Hugging Face checkpoint.
#pragma once

#include "milane/language.h"
#include "option.h"

namespace milane::cli {

struct CheckpointArguments {
  std::optional<int> context, chunk, pinned;
  std::string adapter;
  bool isUnmerged = false;

  Options options();
  /// Nothing if `model` is of another kind, and none of these is given.
  std::optional<Checkpoint> open(const std::string& model) const;
};

}  // namespace milane::cli
