// BLAS is opened at run time. Linked in, OpenBLAS would start its threads and map 30 MB in every
// `milane check`.
#include "ir/kernels/gemm.h"

#include <algorithm>

#include <dlfcn.h>

#include "ir/diagnostics.h"

namespace milane::ir {
namespace {

using std::int64_t;

// From the CBLAS standard.
constexpr int rowMajor = 101;
constexpr int asIs = 111;
constexpr int transposed = 112;
using Sgemm = void (*)(int order, int transposeA, int transposeB, int m, int n, int k, float alpha,
                       const float* a, int strideA, const float* b, int strideB, float beta,
                       float* c, int strideC);

Sgemm findSgemm() {
  for (const char* name : {"/System/Library/Frameworks/Accelerate.framework/Accelerate",
                           "libopenblas.so.0", "libcblas.so.3", "libblas.so.3"}) {
    void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (void* symbol = library ? dlsym(library, "cblas_sgemm") : nullptr) {
      return reinterpret_cast<Sgemm>(symbol);
    }
  }
  Diagnostic error =
      makeError({}, Code::cannotRun, "matrix products need BLAS, and none was found");
  error.fix = "install OpenBLAS (libopenblas0 on Debian and Ubuntu)";
  fail(std::move(error));
}

float at(MatrixView matrix, int64_t row, int64_t column) {
  if (matrix.isTransposed) std::swap(row, column);
  return matrix.data[row * matrix.stride + column];
}

}  // namespace

void addProduct(int64_t rows, int64_t columns, int64_t inner, MatrixView a, MatrixView b, float* c,
                int64_t strideC) {
  if (rows == 0 || columns == 0 || inner == 0) return;
  if (std::max({rows, columns, inner, a.stride, b.stride, strideC}) > INT32_MAX) {
    fail({}, Code::limitExceeded, "a {} x {} x {} product is too large for BLAS", rows, inner,
         columns);
  }
  constexpr int64_t leastWorkForBlas = 512;
  if (rows * columns >= leastWorkForBlas / inner) {
    static const Sgemm sgemm = findSgemm();
    sgemm(rowMajor, a.isTransposed ? transposed : asIs, b.isTransposed ? transposed : asIs, rows,
          columns, inner, 1, a.data, a.stride, b.data, b.stride, 1, c, strideC);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      float sum = 0;
      for (int64_t k = 0; k < inner; ++k) sum += at(a, row, k) * at(b, k, column);
      c[row * strideC + column] += sum;
    }
  }
}

}  // namespace milane::ir
