// Attention.
#pragma once

#include <optional>

#include "milane/tensor.h"

namespace milane::ir {

/// `softmax(query * transpose(key) + mask) * value` over the last two axes, in fp32. The three have
/// the same leading axes, and `mask` broadcasts to the scores.
Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value,
              const std::optional<Tensor>& mask);

}  // namespace milane::ir
