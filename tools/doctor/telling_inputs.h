// Inputs on which the candidates for the chip's arithmetic disagree. All are fp16, and have the
// same bits on every machine.
#pragma once

#include <cstdint>

#include "milane/tensor.h"

namespace milane::probing {

/// `[1, 64, 32, 32]`, whose element `i` has the bits `i`.
Tensor everyHalf();

/// Random signs and digits, with exponents from `least` to `most`. -15 stands for the subnormals.
Tensor scatteredHalves(const Shape& shape, std::uint32_t seed, int least, int most);

/// int8 codes from -127 to 127.
Tensor scatteredCodes(const Shape& shape, std::uint32_t seed);

/// `[1, 128, 1, 128]`: rows to sum or to normalise, which lie along `axis`, 1 or 3. The first few
/// show the order, the width and the range of an accumulator. The others are noise at every scale.
Tensor tellingRows(int axis);

}  // namespace milane::probing
