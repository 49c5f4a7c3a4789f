// Batched matrix products.
#pragma once

#include "milane/tensor.h"

namespace milane::ir {

/// Multiplies over the last two axes, which both have, and broadcasts the others. The shapes agree.
/// The result is fp32 if either operand is a float, else int64.
Tensor matmul(const Tensor& x, bool transposeX, const Tensor& y, bool transposeY);

}  // namespace milane::ir
