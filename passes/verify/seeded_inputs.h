// Inputs for a program that nobody gave any for.
#pragma once

#include <cstdint>
#include <span>

#include "ir/module.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane::passes {

/// The same on every platform: floats in [-1, 1), integers from 0 to `highest`, or bools.
Tensor seededTensor(DType dtype, const Shape& shape, std::uint32_t seed, int highest = 3);

/// One for each port, with 3 for any unknown size.
Tensors seededInputs(std::span<const Port> ports, std::uint32_t seed = 1, int highest = 3);

/// Inputs on which `function` runs: those of `given` that it takes, and seeded ones for the rest.
/// Throws Error if it finds none.
Tensors completedInputs(const ir::Function& function, const Tensors& given);

}  // namespace milane::passes
