// What a layer's inputs say about rounding its weight.
//
// Inputs that go together can make up for each other: the error of one column is fed into those
// that are yet to be rounded, as in GPTQ (Frantar et al., 2022). This is its form with one
// factorisation and no inverse (Chee et al., 2023).
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "milane/tensor.h"

namespace milane::passes {

/// The sum of x x^T over the inputs of a layer.
struct Moments {
  std::int64_t channels = 0, count = 0;
  std::vector<float> sums{};

  /// The channels of `x` are on `axis`.
  void add(const Tensor& x, std::int64_t axis);
};

class Feedback {
 public:
  /// Nothing if the inputs were all zero, or not finite.
  static std::optional<Feedback> of(Moments moments);

  /// By channel: what an error costs that no other channel makes up for.
  std::vector<float> importance;

  /// Gets the values at which to aim for one channel, and makes each what it is rounded to.
  using Round = llvm::function_ref<void(std::int64_t channel, float* values)>;
  /// `columns` is [channels, rows].
  void round(const float* columns, std::int64_t rows, Round round) const;

 private:
  void factorise();

  /// The channels, from the quietest up. They are rounded from the end.
  std::vector<std::int64_t> order_;
  /// In that order. Above the diagonal, how much of each later channel's error a channel takes.
  std::vector<float> shares_;
};

}  // namespace milane::passes
