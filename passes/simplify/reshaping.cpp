// Chains of reshapes and transposes. These only move elements, so no rounding changes.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// `reshape` can be told this shape: in its argument, 0 and -1 mean something else.
bool isSpellable(const Shape& shape) { return elementCount(shape) > 0; }

/// `op` adds or drops only axes that are known to have size 1.
bool keepsUnknownSizes(const Operation& op) {
  if (!op.is(Op::squeeze)) return op.is(Op::expand_dims);
  const Value* axes = op.operand("axes");
  if (!axes || !axes->constant()) return false;
  const Shape& sizes = op.operand("x")->shape();
  return std::ranges::all_of(StaticCall(op).axes("axes", rankOf(sizes)),
                             [&](int64_t axis) { return sizes[axis] == 1; });
}

/// regroup(x), regroup(regroup(x)) -> x, if it has that shape already. One unknown size follows
/// from the others. Several stay in their order only through `squeeze` and `expand_dims`.
bool dropRegrouping(Operation& op, Rewriter& rewriter) {
  if (!regrouped(&op)) return false;
  const Shape& shape = op.result()->shape();
  const bool isDetermined = isStatic(shape) || (std::ranges::count(shape, unknownSize) == 1 &&
                                                std::ranges::count(shape, 0) == 0);
  const Operation* step = &op;
  for (int steps = 0; steps < 2 && regrouped(step); ++steps) {
    if (!isDetermined && !keepsUnknownSizes(*step)) return false;
    Value* x = regrouped(step);
    if (x->shape() == shape) return rewriter.replace(op, x);
    step = x->producer();
  }
  return false;
}

/// regroup(regroup(x)) -> reshape(x).
bool joinRegroupings(Operation& op, Rewriter& rewriter) {
  const Value* middle = regrouped(&op);
  Value* x = middle ? regrouped(middle->producer()) : nullptr;
  if (!x || !isSpellable(op.result()->shape()) || !isStatic(x->shape())) return false;
  return rewriter.replace(op, rewriter.reshape(x, op.result()->shape()));
}

/// transpose(transpose(x, p), q) -> transpose(x, p[q]).
bool joinTransposes(Operation& op, Rewriter& rewriter) {
  const Operation* first = op.operand("x")->producer(Op::transpose);
  if (!first) return false;
  const auto p = permOf(*first);
  const auto q = permOf(op);
  return p && q && rewriter.replace(op, rewriter.transpose(first->operand("x"), permuted(*p, *q)));
}

/// transpose(x) -> x or reshape(x), if only axes of size 1 change places.
bool dropTrivialTranspose(Operation& op, Rewriter& rewriter) {
  Value* x = op.operand("x");
  std::optional<Shape> perm = permOf(op);
  if (!perm) return false;
  if (std::ranges::is_sorted(*perm)) return rewriter.replace(op, x);
  const Shape shape = permuted(x->shape(), *perm);
  std::erase_if(*perm, [&](int64_t axis) { return x->shape()[axis] == 1; });
  if (!std::ranges::is_sorted(*perm) || !isSpellable(shape)) return false;
  return rewriter.replace(op, rewriter.reshape(x, shape));
}

}  // namespace

std::span<const Pattern> reshapingPatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-regrouping", anyOp, dropRegrouping},
      {"join-regroupings", anyOp, joinRegroupings},
      {"join-transposes", Op::transpose, joinTransposes},
      {"drop-trivial-transpose", Op::transpose, dropTrivialTranspose},
  };
  return patterns;
}

}  // namespace milane::passes
