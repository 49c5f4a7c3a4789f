#include "passes/verify/difference.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/tensor/dtype.h"
#include "ir/tensor/elements.h"

namespace milane::passes {

Difference differenceOf(const Tensor& expected, const Tensor& actual) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  // Below this, fp16 has hardly any digits left, so a tensor of zeros sets no scale of its own.
  constexpr double leastScale = 0x1p-14;
  const ir::Elements<double> want(expected);
  const ir::Elements<double> have(actual);
  double scale = leastScale;
  for (const double value : want) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  Difference worst;
  for (int64_t i = 0; i < want.size(); ++i) {
    if (want[i] == have[i] || std::isnan(want[i])) continue;
    if (std::isinf(want[i]) && (want[i] > 0 ? have[i] : -have[i]) >= scale) continue;
    const double gap = std::abs(want[i] - have[i]) / scale;
    const double relative = ir::isFloat(expected.dtype()) && std::isfinite(gap) ? gap : infinity;
    if (relative > worst.relative) worst = {relative, want[i], have[i]};
  }
  return worst;
}

}  // namespace milane::passes
