// Quantised, palettised and sparse tensors. All results but masks are fp32, which holds every
// element type that these formats have.
//
// A tensor "in blocks" is cut into equal blocks by a smaller one of the same rank, each of whose
// sizes divides its own. Each block goes with one element of the smaller tensor.
#pragma once

#include "ir/tensor/shape.h"
#include "milane/tensor.h"

namespace milane::ir {

/// `round(x / scale) + offset`, with ties to even and `x` in blocks. `offset` is shaped as `scale`.
Tensor quantised(const Tensor& x, const Tensor& scale, const Tensor& offset);

/// `scale * (x - offset)`, with `x` in blocks. `offset` is shaped as `scale`.
Tensor dequantised(const Tensor& x, const Tensor& scale, const Tensor& offset);

/// `palettes` is [blocks..., entries, length], with an entry for every value of the type of
/// `indices`, which is in blocks. Each index becomes `length` neighbours along `axis`.
Tensor lookUp(const Tensor& indices, const Tensor& palettes, int64_t axis);

/// How many elements of a uint1 tensor are 1.
int64_t countOnes(const Tensor& mask);

/// `values`, in order, where `mask` is 1, and 0 elsewhere. There are `countOnes(mask)` of them.
Tensor spreadOver(const Tensor& values, const Tensor& mask);

/// The inverse of `spreadOver`.
Tensor keptBy(const Tensor& x, const Tensor& mask);

}  // namespace milane::ir
