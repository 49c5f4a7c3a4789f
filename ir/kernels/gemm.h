// Matrix products on BLAS.
#pragma once

#include <cstdint>

namespace milane::ir {

/// A row-major matrix with `stride` elements from one stored row to the next.
struct MatrixView {
  const float* data;
  std::int64_t stride;
  bool isTransposed = false;
};

/// Adds the product of `a` (rows x inner) and `b` (inner x columns) to `c`. Sizes are those after
/// any transposition. The BLAS library is loaded by the first call that is large enough to want it;
/// throws Error if there is none.
void addProduct(std::int64_t rows, std::int64_t columns, std::int64_t inner, MatrixView a,
                MatrixView b, float* c, std::int64_t strideC);

}  // namespace milane::ir
