#include "models/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/diagnostics.h"

namespace milane::models {

Sampler::Sampler(const GenerateOptions& options) : options_(options), random_(options.seed) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) fail({}, Code::badOption, "{}", rule);
  };
  require(options.count >= 0, "the count must be 0 or more");
  require(options.temperature >= 0 && std::isfinite(options.temperature),
          "the temperature must be 0 or more");
  require(options.topK >= 0, "top-k must be 0 or more");
  require(options.topP > 0 && options.topP <= 1, "top-p must be above 0, and at most 1");
  require(options.temperature > 0 || (options.topK == 0 && options.topP == 1),
          "top-k and top-p need a temperature above 0");
}

std::int32_t Sampler::operator()(std::span<const float> logits) {
  const auto best = std::ranges::max_element(logits);
  if (options_.temperature == 0) return static_cast<std::int32_t>(best - logits.begin());
  Tokens order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  const std::int64_t kept = options_.topK > 0
                                ? std::min<std::int64_t>(options_.topK, std::ssize(order))
                                : std::ssize(order);
  if (kept < std::ssize(order) || options_.topP < 1) {
    std::partial_sort(order.begin(), order.begin() + kept, order.end(),
                      [&](std::int32_t a, std::int32_t b) {
                        return logits[a] != logits[b] ? logits[a] > logits[b] : a < b;
                      });
  }
  std::vector<double> sums(kept);
  double total = 0;
  for (std::int64_t i = 0; i < kept; ++i) {
    sums[i] = total += std::exp((logits[order[i]] - *best) / options_.temperature);
  }
  const auto last = std::ranges::lower_bound(sums, total * options_.topP);
  const double drawn = std::ldexp(static_cast<double>(random_() >> 11), -53) * *last;
  return order[std::upper_bound(sums.begin(), last, drawn) - sums.begin()];
}

}  // namespace milane::models
