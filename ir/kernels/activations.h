// Activation functions that several ops use.
#pragma once

#include <cmath>
#include <cstdint>

#include "milane/tensor.h"

namespace milane::ir {

/// NaN stays NaN.
inline float relu(float x) { return x < 0 ? 0 : x; }

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }

/// In fp32, with the maximum subtracted first. `axis` counts from 0.
Tensor softmax(const Tensor& x, std::int64_t axis);

}  // namespace milane::ir
