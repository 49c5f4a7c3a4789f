// Inputs for a program that nobody gave any for.
#pragma once

#include <cstdint>
#include <span>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/module.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane::passes {

/// The same on every platform: floats in [-1, 1), integers from 0 to `highest`, or bools.
Tensor seededTensor(DType dtype, const Shape& shape, std::uint32_t seed, int highest = 3);

/// One for each port, with 3 for any unknown size.
Tensors seededInputs(std::span<const Port> ports, std::uint32_t seed = 1, int highest = 3);

enum class AbsentStates { seeded, zeros };

/// Calls `run` with a tensor of the right type for each port: that of `given`, else a seeded one.
/// Tries smaller integers while it throws Error, and returns the inputs that it took. Bad inputs
/// are reported at `location`.
Tensors runOnSeededInputs(std::span<const Port> ports, const Tensors& given, AbsentStates states,
                          const Location& location, llvm::function_ref<void(const Tensors&)> run);

}  // namespace milane::passes
