// Matrix products in fp32.
//
// Each element of a product is summed in an order that depends on the inner size alone. So it is
// the same bytes with any number of threads, and on any processor that has fused multiply-adds.
#pragma once

#include <cstdint>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/tensor/kernels/sliding.h"

namespace milane::ir {

/// A row-major matrix with `stride` elements from one stored row to the next.
struct MatrixView {
  const float* data;
  int64_t stride;
  bool isTransposed = false;
};

/// What is added to a product, with a step of 0 where it is the same for all rows or all columns.
struct Addend {
  /// Null for nothing. It may be the result itself.
  const float* data = nullptr;
  int64_t rowStep = 0;
  /// 0 or 1.
  int64_t columnStep = 0;
};

/// `result` is to be `addend` plus a product of rows x inner and inner x columns.
struct Product {
  int64_t rows, columns, inner;
  float* result;
  int64_t resultStride;
  Addend addend{};
};

/// The sizes of `product` are those after any transposition.
void multiply(const Product& product, MatrixView left, MatrixView right);

/// Writes those rows and columns of a matrix to `target`, whose rows are `stride` apart and may be
/// zeroed whole. Several threads may call it at once.
using ReadBlock =
    llvm::function_ref<void(IndexRange rows, IndexRange columns, float* target, int64_t stride)>;

/// For a right factor that is stored nowhere.
void multiply(const Product& product, MatrixView left, ReadBlock right);

/// For `parallelItems`: about as many elements as could be added in the time of such a product.
inline int64_t costOfProduct(int64_t rows, int64_t columns, int64_t inner) {
  constexpr int64_t perElement = 16;
  return rows * columns * (inner / perElement + 1);
}

}  // namespace milane::ir
