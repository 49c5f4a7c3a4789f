// The functions that the ANE takes from tables.
#pragma once

#include "milane/tensor.h"

namespace milane::target::sim {

enum class Activation {
  sigmoid,
  silu,
  gelu,
  sigmoidGelu,
  tanh,
  exp2,
  exp,
  log,
  inverse,
  sqrt,
  rsqrt,
  softplus,
  softsign
};

/// `function` of each element of the fp16 tensor `x`.
Tensor activated(Activation function, const Tensor& x);

}  // namespace milane::target::sim
