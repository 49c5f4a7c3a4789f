// How much a pixel counts towards a sample near it.
#pragma once

#include "grammar/onnx/term.h"

namespace milane::grammar::onnx {

inline Term linearWeight(const Term& distance) { return maximum(1 - distance.apply(Op::abs), 0); }

/// Keys' cubic convolution, with his parameter `a`.
inline Term cubicWeight(const Term& distance, double a) {
  const Term d = minimum(distance.apply(Op::abs), 2);
  return select(atMost(d, 1), (d * (a + 2) - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a);
}

}  // namespace milane::grammar::onnx
