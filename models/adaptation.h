// How an Adapter's weights are named, and how they enter a checkpoint's matrices.
#pragma once

#include <map>
#include <optional>

#include "milane/adapter.h"

namespace milane::models {

/// The shape of each matrix that can be adapted, as [outputs, inputs], by its name in the body.
using Matrices = std::map<std::string, Shape>;

/// `body` is what transformers calls the model's body. It leaves the model as it is, at first.
Adapter newAdapter(const Matrices& matrices, const std::string& body,
                   const AdapterOptions& options);

class Adaptation {
 public:
  struct Pair {
    std::string nameOfA, nameOfB;
    Tensor a, b;
  };

  Adaptation() = default;
  /// Throws Error unless each weight of `adapter` suits one of `matrices`.
  Adaptation(const Adapter& adapter, const Matrices& matrices);

  const Pair* find(const std::string& matrix) const;
  /// `weight` with its pair added in. It is computed once.
  const Tensor& merged(const std::string& matrix, const Tensor& weight);

  double scale = 1;
  enum class Use { merged, apart, trained } use = Use::merged;

 private:
  std::map<std::string, Pair> pairs_;
  Tensors merged_;
};

}  // namespace milane::models
