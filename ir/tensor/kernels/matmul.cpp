#include "ir/tensor/kernels/matmul.h"

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/gemm.h"
#include "ir/tensor/kernels/strided.h"
#include "support/parallel.h"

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

void multiplyOne(const float* x, const Matrices& a, const float* y, const Matrices& b, float* out) {
  multiply({a.rows, b.columns, a.columns, out, b.columns}, {x, a.stride, a.isTransposed},
           MatrixView{y, b.stride, b.isTransposed});
}

void multiplyOne(const int64_t* x, const Matrices& a, const int64_t* y, const Matrices& b,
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
  Buffer<Number> result(shape, Unfilled{});
  if (result.size() == 0) return result.finish();
  if (elementCount(b.batch) == 1 && !a.isTransposed) {  // One tall product beats many short ones.
    a.rows *= elementCount(a.batch);
    a.batch.assign(a.batch.size(), 1);
    batch.assign(batch.size(), 1);
  }
  const Elements<Number> left(x);
  const Elements<Number> right(y);
  const Shape stridesA = broadcastStrides(a.batch, batch);
  const Shape stridesB = broadcastStrides(b.batch, batch);
  parallelItems(elementCount(batch), costOfProduct(a.rows, b.columns, a.columns), [&](int64_t i) {
    multiplyOne(left.data() + offsetOf(i, batch, stridesA) * a.size(), a,
                right.data() + offsetOf(i, batch, stridesB) * b.size(), b,
                result.data() + i * a.rows * b.columns);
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

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor* bias) {
  const int64_t outputs = weight.shape()[0];
  const int64_t inputs = weight.shape()[1];
  Shape shape = x.shape();
  shape.back() = outputs;
  Buffer<float> result(std::move(shape), Unfilled{});
  if (result.size() == 0) return result.finish();
  const Elements<float> offsets(bias ? *bias : scalarTensor(fp32, 0));
  const std::optional<Tensor> turned = untransposed(weight);
  const Elements<float> stored(turned.value_or(weight));
  multiply({result.size() / outputs,
            outputs,
            inputs,
            result.data(),
            outputs,
            {offsets.data(), 0, bias ? 1 : 0}},
           {Elements<float>(x).data(), inputs},
           MatrixView{stored.data(), stored.shape()[1], !turned});
  return result.finish();
}

}  // namespace milane::ir
