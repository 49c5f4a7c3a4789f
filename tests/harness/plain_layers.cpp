#include "harness/plain_layers.h"

#include <cmath>
#include <numeric>

namespace milane::test {

Rows rowsOf(const Tensor& tensor) {
  const Row all = tensor.values<double>();
  Rows rows;
  for (auto at = all.begin(); at != all.end(); at += tensor.shape().back()) {
    rows.emplace_back(at, at + tensor.shape().back());
  }
  return rows;
}

Rows someOf(const Rows& rows, int first, int count) {
  return {rows.begin() + first, rows.begin() + first + count};
}

Tensor batchOf(const Rows& rows, std::int64_t batch) {
  Row all;
  for (const Row& row : rows) all.insert(all.end(), row.begin(), row.end());
  return Tensor({batch, std::ssize(rows) / batch, std::ssize(rows[0])}, all).to(fp32);
}

Row projected(const Row& x, const Tensor& weight) {
  Row y;
  for (const Row& row : rowsOf(weight))
    y.push_back(std::inner_product(x.begin(), x.end(), row.begin(), 0.0));
  return y;
}

Row frequenciesOf(int size, double base) {
  Row frequencies;
  for (int i = 0; i < size; i += 2) frequencies.push_back(std::pow(base, -1.0 * i / size));
  return frequencies;
}

Row rotated(Row x, const Row& frequencies, int position) {
  const std::size_t half = frequencies.size();
  for (std::size_t head = 0; half > 0 && head < x.size(); head += 2 * half) {
    for (std::size_t i = 0; i < half; ++i) {
      const double angle = position * frequencies[i], a = x[head + i], b = x[head + i + half];
      x[head + i] = a * std::cos(angle) - b * std::sin(angle);
      x[head + i + half] = b * std::cos(angle) + a * std::sin(angle);
    }
  }
  return x;
}

Rows PlainAttention::operator()(const Rows& q, const Rows& k, const Rows& v) const {
  const int earlier = std::ssize(k) - std::ssize(q), group = q[0].size() / k[0].size();
  Rows y(q.size(), Row(q[0].size()));
  for (int i = 0; i < std::ssize(q); ++i) {
    const int end = std::min<int>(length, causal ? earlier + i + 1 : std::ssize(k));
    Row totals(q[0].size());
    for (int j = 0; j < end; ++j) {
      if (j >= pinned && j < earlier + i + 1 - window) continue;
      const int place = j < pinned ? std::min(earlier + i, pinned + window - 1) : earlier + i;
      const Row query = rotated(q[i], frequencies, place), key = rotated(k[j], frequencies, j);
      for (int to = 0; to < std::ssize(query); to += headSize) {
        const int from = to / headSize / group * headSize;
        const double score = std::inner_product(&query[to], &query[to] + headSize, &key[from], 0.0);
        const double share = std::exp(score * scale.value_or(1 / std::sqrt(headSize)));
        for (int d = 0; d < headSize; ++d) {
          y[i][to + d] += share * v[j][from + d];
          totals[to + d] += share;
        }
      }
    }
    for (std::size_t d = 0; d < totals.size(); ++d) y[i][d] /= totals[d];
  }
  return y;
}

}  // namespace milane::test
