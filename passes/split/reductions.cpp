// Reductions and softmax along an axis that is in pieces. Each piece's result is rounded to fp16.
#include <algorithm>
#include <bit>
#include <map>

#include "ir/eval/known_values.h"
#include "ir/tensor/elements.h"
#include "passes/split/cures.h"

namespace milane::passes::split {
namespace {

/// The reduction of each run of `axis`, side by side.
Value* reduceRuns(Op reduction, Value* x, const Shape& axes, int64_t axis,
                  const std::vector<Cut>& runs, Cutter& cutter) {
  Values parts;
  for (const Cut& run : runs) {
    parts.push_back(cutter.create(
        reduction, {{"x", cutter.take(x, axis, run)}, {"axes", axes}, {"keep_dims", true}}));
  }
  return cutter.join(parts, axis);
}

}  // namespace

/// reduce(x) -> reduce(concat(reduce(piece of x)...)). `reduce_log_sum` is left out, since its
/// partial sums could overflow where its result does not.
Values cutReduction(Operation& op, int64_t axis, Cutter& cutter) {
  static const std::map<Op, Op> combiners{
      {Op::reduce_l1_norm, Op::reduce_sum}, {Op::reduce_l2_norm, Op::reduce_l2_norm},
      {Op::reduce_max, Op::reduce_max},     {Op::reduce_mean, Op::reduce_sum},
      {Op::reduce_min, Op::reduce_min},     {Op::reduce_sum_square, Op::reduce_sum},
      {Op::reduce_sum, Op::reduce_sum},
  };
  const auto combiner = combiners.find(op.kind());
  if (combiner == combiners.end()) return {};
  Value* x = op.operand("x");
  const StaticCall call(op);
  const Shape axes = call.axes("axes", x->rank());
  const int64_t size = x->shape()[axis];
  const std::vector<Cut> runs = runsOf(size, cutter.pieceLength());
  Value* parts = reduceRuns(op.kind(), x, axes, axis, runs, cutter);
  if (op.is(Op::reduce_mean)) {
    Shape shape(x->rank(), 1);
    shape[axis] = std::ssize(runs);
    Buffer<double> shares(shape);
    std::ranges::transform(runs, shares.begin(), [&](const Cut& run) {
      return static_cast<double>(run.count) / static_cast<double>(size);
    });
    parts = cutter.create(Op::mul, {{"x", parts}, {"y", shares.finish().to(x->dtype())}});
  }
  return {cutter.create(combiner->second,
                        {{"x", parts}, {"axes", axes}, {"keep_dims", call.flag("keep_dims")}})};
}

/// softmax(x) -> e / (sum(e) * s) * s, where e = exp(x - max(x)).
///
/// The sum can be as large as the axis is long, which fp16 may not hold. So it is taken over short
/// runs, whose sums are scaled by s, a power of two, before they are added.
Values cutSoftmax(Operation& op, int64_t axis, Cutter& cutter) {
  constexpr int64_t longestSum = 16384;
  Value* x = op.operand("x");
  const Shape axes{axis};
  const auto reduce = [&](Op kind, Value* value) {
    return cutter.create(kind, {{"x", value}, {"axes", axes}, {"keep_dims", true}});
  };
  const auto apply = [&](Op kind, Value* a, Value* b) {
    return cutter.create(kind, {{"x", a}, {"y", b}});
  };
  const auto runs = runsOf(x->shape()[axis], std::min(cutter.pieceLength(), longestSum));
  Value* powers = cutter.create(Op::exp, {{"x", apply(Op::sub, x, reduce(Op::reduce_max, x))}});
  Value* sums = reduceRuns(Op::reduce_sum, powers, axes, axis, runs, cutter);
  Value* scale = cutter.constant(
      scalarTensor(x->dtype(), 1 / static_cast<double>(std::bit_ceil(runs.size()))));
  Value* total = reduce(Op::reduce_sum, apply(Op::mul, sums, scale));
  return {apply(Op::mul, apply(Op::real_div, powers, total), scale)};
}

}  // namespace milane::passes::split
