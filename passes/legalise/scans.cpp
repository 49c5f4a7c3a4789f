// Ops whose result depends on where each element stands.
#include <numeric>

#include "ir/eval/known_values.h"
#include "passes/legalise/expression.h"
#include "passes/legalise/legalise.h"
#include "passes/legalise/selection.h"

namespace milane::passes {
namespace {

/// cumsum(x) -> the product of `x` and a triangular matrix of ones, if that is not too large. Each
/// sum is still rounded once. The elements must be finite, and on the ANE the sums below 32768.
bool multiplyByTriangle(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  const StaticCall call(op);
  Value* x = op.operand("x");
  const int64_t axis = call.axis("axis", x->rank());
  const int64_t size = x->shape()[axis];
  if (size > largestMatrix / size) return false;
  const int64_t direction = call.flag("reverse") ? -1 : 1;
  const int64_t leastGap = call.flag("exclusive") ? 1 : 0;
  Buffer<float> triangle({size, size});
  for (int64_t i = 0; i < size * size; ++i) {
    triangle[i] = (i / size - i % size) * direction >= leastGap ? 1 : 0;
  }
  return rewriter.replace(op, multiplyLines(x, axis, triangle.finish(), rewriter));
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
      {"multiply-by-triangle", Op::cumsum, multiplyByTriangle},
      {"select-band", Op::band_part, selectBand},
  };
  return patterns;
}

}  // namespace milane::passes
