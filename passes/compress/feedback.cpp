#include "passes/compress/feedback.h"

#include <algorithm>
#include <cmath>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/gemm.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::passes {
namespace {

using namespace ir;

/// So many channels are done one by one, between two matrix products.
constexpr int64_t blockSize = 64;

void addMultiple(float* target, float factor, const float* source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) target[i] += factor * source[i];
}

}  // namespace

void Moments::add(const Tensor& x, int64_t axis) {
  if (x.size() == 0) return;
  channels = x.shape()[axis];
  sums.resize(channels * channels);
  Shape order = iota(rankOf(x.shape()));
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const Elements<float> rows(transposed(x, order));
  const int64_t added = rows.size() / channels;
  multiply({channels, channels, added, sums.data(), channels, {sums.data(), channels, 1}},
           {rows.data(), channels, true}, MatrixView{rows.data(), channels});
  count += added;
}

std::optional<Feedback> Feedback::of(Moments moments) {
  const int64_t n = moments.channels;
  std::vector<float> powers(n);
  for (int64_t i = 0; i < n; ++i) powers[i] = moments.sums[i * n + i];
  const auto isFinite = [](float power) { return std::isfinite(power); };
  if (n == 0 || !std::ranges::all_of(powers, isFinite) || std::ranges::max(powers) == 0)
    return std::nullopt;
  Feedback feedback;
  std::vector<int64_t>& order = feedback.order_ = iota(n);
  std::ranges::stable_sort(order, {}, [&](int64_t channel) { return powers[channel]; });

  // The fewer the inputs, the less of how they go together is real. And a channel that was quiet
  // on them may not be on others. The median sets its floor, since a few channels can be huge.
  const double doubt = 0.01 + static_cast<double>(n) / static_cast<double>(8 * moments.count);
  const double floor = 0.05 * powers[order[n / 2]] + 1e-9 * powers[order.back()];
  std::vector<float> sizes(n);
  for (int64_t k = 0; k < n; ++k)
    sizes[k] = static_cast<float>(std::sqrt(powers[order[k]] * (1 + doubt) + floor));
  std::vector<float>& shares = feedback.shares_;
  shares.resize(n * n);
  for (int64_t k = 0; k < n; ++k) {
    shares[k * n + k] = 1;
    for (int64_t j = k + 1; j < n; ++j)
      shares[k * n + j] = moments.sums[order[k] * n + order[j]] / sizes[k] / sizes[j];
  }
  moments.sums = {};
  feedback.factorise();
  feedback.importance.resize(n);
  for (int64_t k = 0; k < n; ++k) {
    const float pivot = shares[k * n + k] * sizes[k];
    feedback.importance[order[k]] = pivot / sizes[n / 2] * pivot / sizes[n / 2];
    for (int64_t j = k + 1; j < n; ++j) shares[k * n + j] *= sizes[j] / pivot;
  }
  return feedback;
}

/// Cholesky's: the upper triangle becomes R, where it was that of R^T R.
void Feedback::factorise() {
  const int64_t n = std::ssize(order_);
  float* const r = shares_.data();
  std::vector<float> above(n * blockSize);
  for (int64_t first = 0; first < n; first += blockSize) {
    const int64_t count = std::min(blockSize, n - first);
    for (int64_t i = 0; i < first; ++i)
      std::transform(r + i * n + first, r + i * n + first + count, &above[i * count],
                     std::negate());
    float* const corner = r + first * n + first;
    if (first > 0) {
      multiply({count, n - first, first, corner, n, {corner, n, 1}}, {above.data(), count, true},
               MatrixView{r + first, n});
    }
    for (int64_t k = first; k < first + count; ++k) {
      float* const row = r + k * n;
      for (int64_t i = first; i < k; ++i) addMultiple(row + k, -r[i * n + k], r + i * n + k, n - k);
      const float pivot = std::sqrt(row[k]);
      for (int64_t j = k; j < n; ++j) row[j] /= pivot;
    }
  }
}

void Feedback::round(const float* columns, int64_t rows, Round round) const {
  const int64_t n = std::ssize(order_);
  std::vector<float> errors(n * rows), aims(blockSize * rows);
  for (int64_t end = n; end > 0; end -= blockSize) {
    const int64_t first = std::max<int64_t>(end - blockSize, 0);
    if (end < n) {
      multiply({end - first, rows, n - end, aims.data(), rows}, {&shares_[first * n + end], n},
               MatrixView{&errors[end * rows], rows});
    }
    for (int64_t k = end - 1; k >= first; --k) {
      float* const aim = &aims[(k - first) * rows];
      const float* const exact = columns + order_[k] * rows;
      addMultiple(aim, 1, exact, rows);
      for (int64_t j = k + 1; j < end; ++j)
        addMultiple(aim, shares_[k * n + j], &errors[j * rows], rows);
      round(order_[k], aim);
      std::transform(exact, exact + rows, aim, &errors[k * rows], std::minus());
    }
  }
}

}  // namespace milane::passes
