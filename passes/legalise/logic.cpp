// The connectives, which the ANE lacks, as arithmetic on 0 and 1.
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"

namespace milane::passes {
namespace {

/// logical_and(x, y) -> x * y > 0, logical_or(x, y) -> maximum(x, y) > 0 and
/// logical_xor(x, y) -> x != y, on casts to fp16. Exact.
bool connectAsNumbers(Operation& op, Rewriter& rewriter) {
  if (!hasAneOperands(op)) return false;
  Value* x = rewriter.cast(op.operand("x"), fp16);
  Value* y = rewriter.cast(op.operand("y"), fp16);
  if (op.is(Op::logical_xor)) return replaceBy(op, binary(Op::not_equal, x, y), rewriter);
  const Expression number = binary(op.is(Op::logical_and) ? Op::mul : Op::maximum, x, y);
  return replaceBy(op, binary(Op::greater, number, 0.0), rewriter);
}

}  // namespace

std::span<const Pattern> logicPatterns() {
  static constexpr Pattern patterns[] = {
      {"and-as-product", Op::logical_and, connectAsNumbers},
      {"or-as-maximum", Op::logical_or, connectAsNumbers},
      {"xor-as-comparison", Op::logical_xor, connectAsNumbers},
  };
  return patterns;
}

}  // namespace milane::passes
