// The chip's outputs against the simulator's, bit for bit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "milane/program.h"
#include "milane/tensor.h"
#include "tools/doctor/outcome.h"

namespace milane::probing {

/// The most differing elements of one output that a report holds.
inline constexpr std::size_t mostSamples = 256;

/// How many fp16 numbers one has to step from `a` to `b`, given as bits. The zeros are one apart,
/// and the NaNs lie beyond the infinities.
std::int64_t ulpBetween(std::uint16_t a, std::uint16_t b);

/// `accepted` if each of `outputs` has the same bits in both, else `differs`. The figures count the
/// differences. Only with `publicInputs` do they hold values and names.
Outcome compareOutputs(std::span<const Port> outputs, const Tensors& chip, const Tensors& simulator,
                       const Tensors* publicInputs = nullptr);

}  // namespace milane::probing
