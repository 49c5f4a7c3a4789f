// Conversion between element types.
#pragma once

#include <cstddef>
#include <cstdint>

#include "milane/tensor.h"

namespace milane::ir {

/// Converts `count` packed elements by the rules of Tensor::to. Neither type is string, and the two
/// ranges do not overlap. fp16 to and from fp32 uses the processor's vector instructions.
void convertElements(DType from, const std::byte* source, DType to, std::byte* target,
                     std::int64_t count);

}  // namespace milane::ir
