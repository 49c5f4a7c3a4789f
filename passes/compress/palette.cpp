#include "passes/compress/palette.h"

#include <algorithm>
#include <cmath>

namespace milane::passes {

PaletteFit::PaletteFit(int entries, float least, float most)
    : entries_(entries), least_(least), bins_(std::min(32 * entries, 4096)) {
  binsPerUnit_ = static_cast<float>(bins_.size() - 1) / std::max(most - least, 1e-30F);
}

// Clusters are runs of bins, and the error falls as the sum of their sum^2 / mass rises. The best
// start of a last cluster never moves back as its end moves on, so each further cluster takes
// n log n steps.
std::vector<float> PaletteFit::palette() const {
  std::vector<Bin> before(1);
  for (const Bin& bin : bins_) {
    if (before.back().mass + bin.mass > before.back().mass)
      before.push_back({before.back().mass + bin.mass, before.back().sum + bin.sum});
  }
  const int count = static_cast<int>(before.size()) - 1, clusters = std::min(entries_, count);
  const auto gainOf = [&](int first, int end) {
    const double sum = before[end].sum - before[first].sum;
    return sum * sum / (before[end].mass - before[first].mass);
  };
  std::vector<double> best(count + 1), previous(count + 1);
  std::vector starts(clusters, std::vector<int>(count + 1));
  for (int end = 1; end <= count; ++end) best[end] = gainOf(0, end);
  for (int k = 1; k < clusters; ++k) {
    best.swap(previous);
    const auto solve = [&](const auto& self, int lowEnd, int highEnd, int low, int high) {
      if (lowEnd > highEnd) return;
      const int end = (lowEnd + highEnd) / 2;
      double most = -1;
      int start = low;
      for (int first = low; first <= std::min(high, end - 1); ++first) {
        const double gain = previous[first] + gainOf(first, end);
        start = gain > most ? first : start;
        most = std::max(most, gain);
      }
      best[end] = most;
      starts[k][end] = start;
      self(self, lowEnd, end - 1, low, start);
      self(self, end + 1, highEnd, start, high);
    };
    solve(solve, k + 1, count, k, count - 1);
  }
  std::vector<float> palette(entries_);
  for (int k = clusters - 1, end = count; k >= 0; end = starts[k--][end]) {
    const Bin &first = before[starts[k][end]], &last = before[end];
    palette[k] = static_cast<float>((last.sum - first.sum) / (last.mass - first.mass));
  }
  if (clusters > 0) std::fill(palette.begin() + clusters, palette.end(), palette[clusters - 1]);
  return palette;
}

}  // namespace milane::passes
