// Layers by their definitions, in doubles, for the product's to be compared with.
#pragma once

#include <optional>
#include <vector>

#include "milane/tensor.h"

namespace milane::test {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

/// One for each place on the axes before the last.
Rows rowsOf(const Tensor& tensor);
Rows someOf(const Rows& rows, int first, int count);
/// As fp32 [batch, rows of each, width].
Tensor batchOf(const Rows& rows, std::int64_t batch = 1);

Row projected(const Row& x, const Tensor& weight);
/// For the pairs of a head of `size`.
Row frequenciesOf(int size, double base);
Row rotated(Row x, const Row& frequencies, int position);

struct PlainAttention {
  int headSize = 8;
  bool causal = true;
  Row frequencies{};
  std::optional<double> scale{};
  /// A query sees the last `window` keys, and the first `pinned`. To those, it stands no further on
  /// than `pinned + window - 1`.
  int window = 1 << 20, pinned = 0;
  /// Later keys are padding.
  int length = 1 << 20;

  /// For one sequence.
  Rows operator()(const Rows& q, const Rows& k, const Rows& v) const;
};

}  // namespace milane::test
