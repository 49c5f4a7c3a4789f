#include "ir/kernels/matmul.h"

#include "ir/elements.h"
#include "ir/kernels/gemm.h"
#include "ir/kernels/strided.h"

namespace milane::ir {
namespace {

/// The sizes of one operand's matrices, after any transposition.
struct Matrices {
  Matrices(const Shape& shape, bool isTransposed)
      : batch(shape.begin(), shape.end() - 2),
        rows(shape[shape.size() - (isTransposed ? 1 : 2)]),
        columns(shape[shape.size() - (isTransposed ? 2 : 1)]),
        stride(shape.back()),
        isTransposed(isTransposed) {}

  int64_t size() const { return rows * columns; }
  int64_t index(int64_t row, int64_t column) const {
    return isTransposed ? column * stride + row : row * stride + column;
  }

  Shape batch;
  int64_t rows, columns, stride;
  bool isTransposed;
};

void multiply(const float* x, const Matrices& a, const float* y, const Matrices& b, float* out) {
  addProduct(a.rows, b.columns, a.columns, {x, a.stride, a.isTransposed},
             {y, b.stride, b.isTransposed}, out, b.columns);
}

void multiply(const int64_t* x, const Matrices& a, const int64_t* y, const Matrices& b,
              int64_t* out) {
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t column = 0; column < b.columns; ++column) {
      std::uint64_t sum = 0;  // Unsigned, so that it may wrap.
      for (int64_t k = 0; k < a.columns; ++k) sum += x[a.index(row, k)] * y[b.index(k, column)];
      *out++ = static_cast<int64_t>(sum);
    }
  }
}

template <class Number>
Tensor multiplyAll(const Tensor& x, Matrices a, const Tensor& y, const Matrices& b) {
  Shape batch = *broadcastShapes(a.batch, b.batch);
  Shape shape = batch;
  shape.insert(shape.end(), {a.rows, b.columns});
  Buffer<Number> result(shape);
  if (elementCount(b.batch) == 1 && !a.isTransposed) {  // One tall product beats many short ones.
    a.rows *= elementCount(a.batch);
    a.batch.assign(a.batch.size(), 1);
    batch.assign(batch.size(), 1);
  }
  const Elements<Number> left(x);
  const Elements<Number> right(y);
  Number* out = result.data();
  forEachRow(batch, broadcastStrides(a.batch, batch), broadcastStrides(b.batch, batch),
             [&](int64_t first, int64_t second, int64_t count, int64_t stepA, int64_t stepB) {
               for (int64_t i = 0; i < count; ++i, out += a.rows * b.columns) {
                 multiply(left.data() + (first + i * stepA) * a.size(), a,
                          right.data() + (second + i * stepB) * b.size(), b, out);
               }
             });
  return result.finish();
}

}  // namespace

Tensor matmul(const Tensor& x, bool transposeX, const Tensor& y, bool transposeY) {
  const Matrices a(x.shape(), transposeX);
  const Matrices b(y.shape(), transposeY);
  if (isFloat(x.dtype()) || isFloat(y.dtype())) return multiplyAll<float>(x, a, y, b);
  return multiplyAll<int64_t>(x, a, y, b);
}

}  // namespace milane::ir
