// The scores of a few queries at a time stay in the cache, and those of all are never held.
#include "ir/tensor/kernels/attention.h"

#include <algorithm>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/activations.h"
#include "ir/tensor/kernels/gemm.h"
#include "ir/tensor/kernels/strided.h"
#include "support/parallel.h"

namespace milane::ir {

Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value,
              const std::optional<Tensor>& mask) {
  const int64_t rank = rankOf(query.shape());
  const Ints batch = Ints(query.shape()).first(rank - 2);
  const int64_t queries = query.shape()[rank - 2];
  const int64_t features = query.shape().back();
  const int64_t keys = key.shape()[rank - 2];
  const int64_t outputs = value.shape().back();

  Shape shape = query.shape();
  shape.back() = keys;
  const Elements<float> masks(mask.value_or(scalarTensor(fp32, 0)));
  const Shape maskStrides = broadcastStrides(masks.shape(), shape);
  shape.back() = outputs;
  Buffer<float> result(shape, Unfilled{});
  if (result.size() == 0) return result.finish();

  Shape swapped = iota(rank);
  std::swap(swapped[rank - 2], swapped[rank - 1]);
  const Elements<float> q(query);
  const Elements<float> k(transposed(key, swapped));  // Once, and not for each block of queries.
  const Elements<float> v(value);
  constexpr int64_t tallest = 192;
  const int64_t blocks = (queries + tallest - 1) / tallest;
  const int64_t cost = costOfProduct(std::min(queries, tallest), keys, features + outputs);
  parallelItems(elementCount(batch) * blocks, cost, [&](int64_t task) {
    const int64_t head = task / blocks;
    const int64_t first = task % blocks * tallest;
    const int64_t rows = std::min(tallest, queries - first);
    const int64_t rowStep = maskStrides[rank - 2];
    const Addend added{masks.data() + offsetOf(head, batch, maskStrides) + first * rowStep, rowStep,
                       maskStrides.back()};
    Buffer<float> scores({rows, keys}, Unfilled{});
    multiply({rows, keys, features, scores.data(), keys, added},
             {q.data() + (head * queries + first) * features, features},
             MatrixView{k.data() + head * features * keys, keys});
    for (int64_t row = 0; row < rows; ++row) {
      applySoftmax({scores.data() + row * keys, static_cast<std::size_t>(keys)});
    }
    multiply({rows, outputs, keys, result.data() + (head * queries + first) * outputs, outputs},
             {scores.data(), keys}, MatrixView{v.data() + head * keys * outputs, outputs});
  });
  return result.finish();
}

}  // namespace milane::ir
