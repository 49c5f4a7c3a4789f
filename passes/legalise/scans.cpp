// Ops whose result depends on where each element stands.
#include <numeric>

#include "ir/eval/known_values.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/selection.h"

namespace milane::passes {
namespace {

/// cumsum(x) -> x plus itself moved on by 1, that plus itself moved on by 2, by 4, and so on. No
/// sum takes in an element that is not its own, so an infinity spoils no other. Each step is
/// rounded.
bool addShifted(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  const StaticCall call(op);
  Value* x = op.operand("x");
  const int64_t axis = call.axis("axis", x->rank());
  const int64_t size = x->shape()[axis];
  if (elementCount(x->shape()) > longestListed) return false;  // The zeros are written out.
  const bool isReversed = call.flag("reverse");
  const auto shifted = [&](Value* value, int64_t by) {
    Shape gap = x->shape();
    gap[axis] = by;
    Value* zeros = rewriter.constant(Tensor::zeros(x->dtype(), gap));
    if (by == size) return zeros;
    Value* kept = takeRun(value, axis, {isReversed ? by : 0, size - by}, rewriter);
    if (axis < x->rank() - 2)
      return join(isReversed ? Values{kept, zeros} : Values{zeros, kept}, axis, rewriter);
    Shape pad(2 * (x->rank() - axis), 0);
    pad[isReversed ? 1 : 0] = by;
    return rewriter.create(Op::pad, {{"x", kept}, {"pad", pad}});
  };
  Value* sums = call.flag("exclusive") ? shifted(x, 1) : x;
  for (int64_t by = 1; by < size; by *= 2) {
    sums = rewriter.create(Op::add, {{"x", sums}, {"y", shifted(sums, by)}});
  }
  return rewriter.replace(op, sums);
}

Value* counting(Shape shape, int64_t first, OpBuilder& builder) {
  Buffer<int64_t> numbers(std::move(shape));
  std::iota(numbers.begin(), numbers.end(), first);
  return builder.constant(numbers.finish().to(fp16));
}

/// band_part(x) -> select(column >= row - lower, x, 0), and likewise for `upper`, if fp16 can count
/// the rows and columns. `simplify` makes a small mask a constant. Exact, even for infinities.
bool selectBand(Operation& op, Rewriter& rewriter) {
  constexpr int64_t largestCount = 2048;
  if (!hasAneOperands(op)) return false;
  const StaticCall call(op);
  Value* x = op.operand("x");
  const int64_t rows = x->shape().end()[-2];
  const int64_t columns = x->shape().back();
  if (rows > largestCount || columns > largestCount) return false;
  const auto keepWhere = [&](int64_t rowOffset, Op comparison, int64_t columnOffset) {
    Value* row = counting({rows, 1}, rowOffset, rewriter);
    Value* column = counting({1, columns}, columnOffset, rewriter);
    Value* zero = rewriter.constant(scalarTensor(x->dtype(), 0));
    x = select(binary(comparison, row, column), x, zero).build(rewriter);
  };
  const int64_t lower = call.integer("lower");
  const int64_t upper = call.integer("upper");
  if (lower >= 0 && lower < rows - 1) keepWhere(-lower, Op::less_equal, 0);
  if (upper >= 0 && upper < columns - 1) keepWhere(0, Op::greater_equal, -upper);
  return rewriter.replace(op, x);
}

}  // namespace

std::span<const Pattern> scanPatterns() {
  static constexpr Pattern patterns[] = {
      {"add-shifted", Op::cumsum, addShifted},
      {"select-band", Op::band_part, selectBand},
  };
  return patterns;
}

}  // namespace milane::passes
