// Matrix products of whole tensors.
#pragma once

#include "milane/tensor.h"

namespace milane::ir {

/// Multiplies over the last two axes and broadcasts the others. Both have rank 2 or more, and sizes
/// that agree. The result is fp32 if either is a float, and int64 otherwise.
Tensor matmul(const Tensor& x, bool transposeX, const Tensor& y, bool transposeY);

/// `x` times the transpose of `weight`, plus a `bias` for each column, in fp32. `x` has rank 1 or
/// more, and `bias` may be null.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor* bias);

}  // namespace milane::ir
