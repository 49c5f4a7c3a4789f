// Resizing, which h13 lacks, and pools on which Core ML and PyTorch disagree.
#include "ir/eval/known_values.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/analysis/bounds.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/selection.h"
#include "passes/rules/doubts.h"

namespace milane::passes {
namespace {

/// How much each place along `axis` adds to each place of the result, as [outputs, inputs]. The
/// op's own kernel tells, on pictures that are 1 at one place along that axis.
Tensor weightsAlong(const Operation& op, int64_t axis) {
  const Value& x = *op.operand("x");
  const int64_t size = x.shape()[axis];
  const bool isHeight = axis == x.rank() - 2;
  Buffer<float> pictures(isHeight ? Shape{size, size, 1} : Shape{size, 1, size});
  for (int64_t i = 0; i < size; ++i) pictures[i * size + i] = 1;
  const Tensor resized = std::get<Tensor>(evaluateOn(op, x, pictures.finish()).front());
  const Tensor lines =
      extract(resized, Window::whole(resized.shape()).slice(isHeight ? 2 : 1, 0, 1));
  return transposed(lines.reshaped({size, op.result()->shape()[axis]}), Shape{1, 0});
}

/// The place that each result copies; empty if any takes from two.
Shape sourcesOf(const Tensor& weights) {
  const Elements<float> shares(weights);
  Shape sources;
  for (int64_t i = 0; i < shares.size(); ++i) {
    if (shares[i] == 1) sources.push_back(i % weights.shape()[1]);
  }
  return std::ssize(sources) == weights.shape()[0] ? sources : Shape();
}

/// resize(x) -> along each axis in turn, copies of `x` woven together if it only repeats pixels,
/// else a product with a constant matrix. The first is exact, and the second rounds once for each
/// axis.
bool resizeByAxis(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  Value* x = op.operand("x");
  const Shape& target = op.result()->shape();
  const int64_t height = x->rank() - 2;
  constexpr int64_t mostProbed = 1 << 26;
  if (std::max(x->shape()[height], x->shape().back()) * target[height] * target.back() > mostProbed)
    return false;
  struct Step {
    int64_t axis;
    Tensor weights;
    std::optional<Selection> selection;
  };
  std::vector<Step> steps;
  for (const int64_t axis : {height + 1, height}) {
    if (x->shape()[axis] * std::max(x->shape()[axis], target[axis]) > largestMatrix) return false;
    Step& step = steps.emplace_back(Step{axis, {}, {}});
    try {
      step.weights = weightsAlong(op, axis);
    } catch (const Error&) {
      return false;  // A factor below 1 leaves nothing of the other axis.
    }
    const Shape sources = sourcesOf(step.weights);
    if (!sources.empty()) step.selection = Selection::plan(sources, Shape{x->shape()[axis]});
    if (!step.selection && !staysFinite(*x)) return false;
  }
  for (const auto& [axis, weights, selection] : steps) {
    x = selection ? selection->build({x}, axis, rewriter)
                  : multiplyLines(x, axis, weights, rewriter);
  }
  return rewriter.replace(op, x);
}

/// avg_pool(x), whose last windows overhang and whose padding counts -> the pool that leaves
/// padding out, times the share of each window that is not padding. Everyone agrees on that pool.
bool excludeOverhang(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op) || !rules::countsOverhang(op)) return false;
  Value* x = op.operand("x");
  Shape channel = x->shape();
  channel[0] = channel[1] = 1;
  if (elementCount(channel) > longestListed) return false;
  const Tensor ones = broadcastTo(scalarTensor(x->dtype(), 1), channel);
  const Tensor shares = std::get<Tensor>(evaluateOn(op, *x, ones).front());
  std::vector<NamedArgument> arguments{{"exclude_padding_from_average", true}};
  for (const Operand& operand : op.operands()) {
    if (operand.param != arguments[0].param) arguments.emplace_back(operand.param, operand.value());
  }
  Value* pool = rewriter.createOp(Op::avg_pool, arguments).result();
  return rewriter.replace(op, rewriter.create(Op::mul, {{"x", pool}, {"y", shares}}));
}

}  // namespace

std::span<const Pattern> imagePatterns(Chip chip) {
  static constexpr Pattern patterns[] = {
      {"exclude-overhang", Op::avg_pool, excludeOverhang},
      {"resize-by-axis", Op::upsample_nearest_neighbor, resizeByAxis},
      {"resize-by-axis", Op::upsample_bilinear, resizeByAxis},
      {"resize-by-axis", Op::resize_nearest_neighbor, resizeByAxis},
      {"resize-by-axis", Op::resize_bilinear, resizeByAxis},
  };
  return std::span(patterns).first(chip == Chip::h13 ? std::size(patterns) : 1);
}

}  // namespace milane::passes
