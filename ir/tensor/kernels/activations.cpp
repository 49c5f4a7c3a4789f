#include "ir/tensor/kernels/activations.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"
#include "ir/tensor/kernels/vectors.h"
#include "support/parallel.h"

namespace milane::ir {
namespace {

float higher(float a, float b) { return b > a ? b : a; }

void softmaxOfRow(const float* in, float* out, int64_t size) {
  vectorised([=](auto) {
    const float highest = foldInLanes<float>(
        size, -INFINITY, [=](int64_t i) { return in[i]; },
        [](float a, float b) { return higher(a, b); });
    for (int64_t i = 0; i < size; ++i) out[i] = exponential(in[i] - highest);
    const auto sum =
        static_cast<float>(foldInLanes(size, 0.0, [=](int64_t i) { return out[i]; }, std::plus()));
    for (int64_t i = 0; i < size; ++i) out[i] /= sum;
  });
}

/// One running value for each column keeps every loop contiguous.
void softmaxOfColumns(const float* in, float* out, int64_t rows, int64_t columns) {
  std::vector<float> highest(columns, -INFINITY);
  std::vector<double> sums(columns);
  vectorised([=, top = highest.data(), sum = sums.data()](auto) {
    const auto forEachElement = [=](auto visit) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; i < columns; ++i) visit(row * columns + i, i);
      }
    };
    forEachElement([=](int64_t at, int64_t i) { top[i] = higher(top[i], in[at]); });
    forEachElement(
        [=](int64_t at, int64_t i) { sum[i] += out[at] = exponential(in[at] - top[i]); });
    forEachElement([=](int64_t at, int64_t i) { out[at] /= static_cast<float>(sum[i]); });
  });
}

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis) {
  const Elements<float> input(x);
  Buffer<float> result(x.shape(), Unfilled{});
  if (result.size() == 0) return result.finish();
  const AxisSplit split(x.shape(), axis);
  const int64_t block = split.size * split.inner;
  parallelItems(split.outer, block, [&](int64_t i) {
    const float* in = input.data() + i * block;
    float* out = result.data() + i * block;
    if (split.inner == 1) return softmaxOfRow(in, out, split.size);
    softmaxOfColumns(in, out, split.size, split.inner);
  });
  return result.finish();
}

void applySoftmax(std::span<float> row) { softmaxOfRow(row.data(), row.data(), std::ssize(row)); }

}  // namespace milane::ir
