// Convolutions and matrix products, through the ANE's accumulator.
#pragma once

#include "ir/operation.h"
#include "ir/schema/call.h"
#include "milane/chip.h"

namespace milane::target::sim {

/// What the accumulator is fed with.
enum class Factors {
  halves,       ///< Both operands' fp16 values.
  weightCodes,  ///< The integers of a weight that has one scale for each output, or one in all.
  codes,        ///< Those, and the integers that `x` was dequantised from.
};

Factors factorsOf(const ir::Operation& op, Chip chip);

/// `conv`, `conv_transpose`, `linear`, `matmul` or `einsum`, whose result is fp16.
Tensor product(const ir::Call& call, Chip chip);

/// Multiplies fp16 tensors over their last two axes, and broadcasts the others.
Tensor matrixProduct(const Tensor& x, bool transposeX, const Tensor& y, bool transposeY);

}  // namespace milane::target::sim
