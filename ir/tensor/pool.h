// Finding equal tensors without reading every weight in full.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "milane/tensor.h"

namespace milane::ir {

// These ignore the shape, and leave a deferred tensor without its elements.

/// Of three short stretches only.
std::size_t sampleHash(const Tensor& x);
std::size_t wholeHash(const Tensor& x);
bool haveSameElements(const Tensor& a, const Tensor& b);

class TensorPool {
 public:
  /// The first tensor that it was given with the elements of `x`, which lives as long as the pool.
  const Tensor& intern(const Tensor& x);

 private:
  /// The first with each sample, and all others by the hash of their whole.
  std::unordered_map<std::size_t, Tensor> bySample_;
  std::unordered_multimap<std::size_t, Tensor> byWhole_;
};

}  // namespace milane::ir
