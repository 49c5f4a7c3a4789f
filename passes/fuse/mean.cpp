// A sum that is divided by its count.
#include <cmath>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "passes/fuse/affine.h"
#include "passes/fuse/fuse.h"
#include "passes/fuse/layers.h"

namespace milane::passes {
namespace {

/// reduce_sum(x) * (1 / n) or reduce_sum(x) / n -> reduce_mean(x), if it sums n floats and has no
/// other user. The constant may be off by its own rounding. The sum is no longer rounded.
bool fuseMean(Operation& op, Rewriter& rewriter) {
  const std::optional<Affine> affine = Affine::of(op);
  if (!affine || !affine->scale.number()) return false;
  const Operation* sum = privateProducer(op, affine->x, Op::reduce_sum);
  if (!sum) return false;
  Value* x = sum->operand("x");
  const int64_t count = elementCount(permuted(x->shape(), namedAxes(StaticCall(*sum))));
  const double error = *affine->scale.number() * static_cast<double>(count) - 1;
  if (count <= 0 || std::abs(error) > (x->dtype() == fp16 ? 0x1p-11 : 1e-6)) return false;
  return rewriter.replace(
      op, rewriter.create(Op::reduce_mean, {{"x", x},
                                            {"axes", sum->operand("axes")},
                                            {"keep_dims", sum->operand("keep_dims")}}));
}

}  // namespace

std::span<const Pattern> meanPatterns() {
  static constexpr Pattern patterns[] = {
      {"fuse-multiplied-sum", Op::mul, fuseMean},
      {"fuse-divided-sum", Op::real_div, fuseMean},
  };
  return patterns;
}

}  // namespace milane::passes
