// Activation functions that several ops use.
#pragma once

#include <cstdint>
#include <span>

#include "ir/tensor/kernels/exponentials.h"
#include "milane/tensor.h"

namespace milane::ir {

/// NaN stays NaN.
inline float relu(float x) { return x < 0 ? 0 : x; }

inline float sigmoid(float x) { return 1 / (1 + exponential(-x)); }

/// In fp32, with the maximum subtracted first. `axis` counts from 0.
Tensor softmax(const Tensor& x, std::int64_t axis);
/// The same for one row, in place.
void applySoftmax(std::span<float> row);

}  // namespace milane::ir
