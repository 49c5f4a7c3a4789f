// The squared errors of weights add up in an output, each times a sensitivity. A few runs measure
// those, for weights that are alike. That orders every step from one form to the next by what it
// gains for a byte, and a search with real runs finds how many of the steps are needed.
#include "passes/compress/choice.h"

#include <algorithm>
#include <cmath>

namespace milane::passes {
namespace {

struct Upgrade {
  Weight* weight;
  /// The fall in squared error for each byte.
  double worth;
};

/// `open` is as it was in the source. Returns the upgrades of each, in their order.
std::vector<Upgrade> upgradesOf(std::vector<Weight*> open, llvm::function_ref<double()> measure) {
  constexpr std::size_t mostProbes = 32;
  std::ranges::stable_sort(open, {}, [](const Weight* weight) { return weight->tensor.shape(); });
  std::int64_t left = 0;
  for (const Weight* weight : open) left += weight->tensor.size();
  const double base = measure();
  std::vector<Upgrade> upgrades;
  // Each probe takes an equal share of the elements that are left, so a large weight is alone.
  for (std::size_t first = 0, probes = mostProbes; first < open.size(); --probes) {
    const std::int64_t share =
        open.size() - first <= probes ? 0 : left / static_cast<std::int64_t>(probes);
    std::size_t last = first;
    double rounding = 1e-30;
    for (std::int64_t taken = 0;
         last < open.size() && (last == first || taken + open[last]->tensor.size() <= share);
         ++last) {
      taken += open[last]->tensor.size();
      left -= open[last]->tensor.size();
      open[last]->choice = 0;
      rounding += open[last]->fits[0].error;
    }
    const double error = std::min(measure(), 1e9);
    const double sensitivity = std::max(error * error - base * base, 1e-12) / rounding;
    for (; first < last; ++first) {
      Weight& weight = *open[first];
      double worth = HUGE_VAL;
      for (std::size_t i = 0; i < weight.fits.size(); ++i) {
        const double gain =
            weight.fits[i].error - (i + 1 < weight.fits.size() ? weight.fits[i + 1].error : 0);
        const std::int64_t cost =
            std::max<std::int64_t>(weight.bytesWith(i + 1) - weight.bytesWith(i), 1);
        worth = std::min(worth, sensitivity * gain / static_cast<double>(cost));
        upgrades.push_back({&weight, worth});
      }
      weight.choice = weight.fits.size();
    }
  }
  std::ranges::stable_sort(upgrades, std::greater(), &Upgrade::worth);
  return upgrades;
}

}  // namespace

void chooseFits(std::deque<Weight>& weights, double tolerance,
                llvm::function_ref<double()> measure) {
  std::vector<Weight*> open;
  for (Weight& weight : weights) {
    if (weight.fits.size() < 2) continue;
    open.push_back(&weight);
    weight.choice = weight.fits.size();
  }
  if (open.empty()) return;
  const std::vector<Upgrade> upgrades = upgradesOf(open, measure);
  const auto take = [&](std::size_t count) {
    for (Weight* weight : open) weight->choice = 0;
    for (std::size_t i = 0; i < count; ++i) ++upgrades[i].weight->choice;
  };
  std::size_t tooFew = 0, enough = upgrades.size();
  while (tooFew < enough) {
    const std::size_t count = (tooFew + enough) / 2;
    take(count);
    if (measure() <= tolerance) {
      enough = count;
    } else {
      tooFew = count + 1;
    }
  }
  take(enough);
}

}  // namespace milane::passes
