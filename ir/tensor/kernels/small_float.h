// Floating-point formats narrower than fp32, one value at a time.
#pragma once

#include <cstdint>

#include "milane/tensor.h"

namespace milane::ir {

/// `dtype` is fp16, bf16 or one of the fp8 types.
double decodeSmallFloat(DType dtype, std::uint16_t bits);

/// Rounds once, to nearest with ties to even. Overflow gives infinity, or NaN if there is none.
std::uint16_t encodeSmallFloat(DType dtype, double value);

}  // namespace milane::ir
