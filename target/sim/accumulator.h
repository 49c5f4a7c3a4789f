// The ANE's accumulator: a signed 32-bit integer that counts steps of 2^-16.
//
// 1. It starts as the bias, rounded to a step. Ties go away from zero, here and below.
// 2. A product is dropped if the exponents of its factors sum to -17 or less. That of a subnormal
//    number counts as -14.
// 3. Any other is rounded to a step, and added.
// 4. Once the sum reaches 32768 in magnitude it is infinite, whatever follows.
#pragma once

#include <span>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/tensor/kernels/sliding.h"

namespace milane::target::sim {

/// A sum that reaches this magnitude is infinite.
inline constexpr double sumOverflow = 32768;
inline constexpr double sumStep = 0x1p-16;

/// `count` products of a `rows` x `inner` matrix and an `inner` x `columns` one. The functions give
/// numbers as `read` does. Several threads may call them at once.
struct MatrixProducts {
  using Index = std::int64_t;

  Index count, rows, columns, inner;
  /// Writes a row of a left matrix, and returns the bias of its sums.
  llvm::function_ref<float(Index product, Index row, float* target)> readRow;
  /// Writes columns of a right matrix to `target`, which is zeroed and has rows `stride` apart.
  llvm::function_ref<void(Index product, ir::IndexRange columns, float* target, Index stride)>
      readColumns;
  /// Takes the sums of one row, from `firstColumn` on, before any rounding to fp16.
  llvm::function_ref<void(Index product, Index row, Index firstColumn, std::span<const double>)>
      write;
};

/// Adds the terms of each sum by rising index.
void accumulate(const MatrixProducts& products);

}  // namespace milane::target::sim
