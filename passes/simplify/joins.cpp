// Shorter ways to lay tensors side by side. These only move elements, so no rounding changes.
#include <llvm/ADT/STLExtras.h>

#include "passes/rewrite/match.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

Value* buildConcat(const Values& parts, int64_t axis, bool interleaves, OpBuilder& builder) {
  std::vector<NamedArgument> arguments{{"axis", axis}, {"interleave", interleaves}};
  for (Value* part : parts) arguments.emplace_back("values", part);
  return builder.createOp(Op::concat, arguments).result();
}

/// The join, if `op` is a `concat` that lays tensors end to end.
std::optional<Join> plainConcat(const Operation* op) {
  std::optional<Join> join = joinOf(op);
  return join && !join->addsAxis && !join->interleaves ? join : std::nullopt;
}

/// concat(x) -> x, and concat(split(x)) -> x if it takes all parts in order along their axis.
bool dropConcat(Operation& op, Rewriter& rewriter) {
  const std::optional<Join> join = joinOf(&op);
  if (!join || join->addsAxis) return false;
  if (join->parts.size() == 1) return rewriter.replace(op, join->parts[0]);
  const Operation* split = join->parts[0]->producer(Op::split);
  return split && !join->interleaves && axisOf(*split, op.result()->rank()) == join->axis &&
         llvm::equal(join->parts, llvm::make_pointer_range(split->results())) &&
         rewriter.replace(op, split->operand("x"));
}

/// concat(concat(a, b), c) -> concat(a, b, c), along one axis, if nothing else uses the inner one.
/// Parts that are empty along the axis are left out.
bool flattenConcats(Operation& op, Rewriter& rewriter) {
  const std::optional<Join> join = plainConcat(&op);
  if (!join) return false;
  // A whole nest is flattened at once from its outermost op, which keeps the work linear.
  if (const Value& result = *op.result(); result.hasOneUse()) {
    const Operation& user = result.uses().front().user();
    if (user.is(Op::concat) && !interleaves(user).value_or(true) &&
        axisOf(user, result.rank()) == join->axis) {
      return false;
    }
  }
  Values parts;
  for (Values pending(llvm::reverse(join->parts)); !pending.empty();) {
    Value* part = pending.pop_back_val();
    const std::optional<Join> inner = plainConcat(soleProducer(part, Op::concat));
    if (inner && inner->axis == join->axis) {
      llvm::append_range(pending, llvm::reverse(inner->parts));
    } else if (part->shape()[join->axis] != 0) {
      parts.push_back(part);
    }
  }
  return !parts.empty() && parts != join->parts &&
         rewriter.replace(op, buildConcat(parts, join->axis, false, rewriter));
}

/// reshape(stack(parts)) -> concat(parts), if the reshape merges the new axis with the next one;
/// interleaved if with the one before. Nothing else may use the stack.
bool concatenateStack(Operation& op, Rewriter& rewriter) {
  const std::optional<Join> stack = joinOf(soleProducer(regrouped(&op), Op::stack));
  if (!stack || elementCount(stack->parts[0]->shape()) <= 0) return false;
  const Shape& part = stack->parts[0]->shape();
  const auto countBefore = [&](int64_t axis) { return elementCount(Ints(part).first(axis)); };
  for (int64_t axis = 0; axis < rankOf(part); ++axis) {
    Shape joined = part;
    joined[axis] *= std::ssize(stack->parts);
    const bool interleaves = countBefore(axis) != countBefore(stack->axis);
    if (joined == op.result()->shape() &&
        countBefore(axis + int{interleaves}) == countBefore(stack->axis)) {
      return rewriter.replace(op, buildConcat(stack->parts, axis, interleaves, rewriter));
    }
  }
  return false;
}

/// transpose(reshape(concat(n parts), [..., n, c, ...]), [..., c, n, ...]) -> the interleaved
/// concat, reshaped: a channel shuffle. Each part has size c, and nothing else uses the steps
/// between.
bool interleaveShuffle(Operation& op, Rewriter& rewriter) {
  const Value* grouped = op.operand("x");
  if (!grouped->hasOneUse() || elementCount(grouped->shape()) <= 0) return false;
  const std::optional<Join> join =
      plainConcat(soleProducer(regrouped(grouped->producer()), Op::concat));
  std::optional<Shape> perm = permOf(op);
  if (!join || !perm) return false;
  const int64_t swapped = std::ranges::is_sorted_until(*perm) - perm->begin() - 1;
  if (swapped + 1 >= rankOf(*perm)) return false;
  std::swap((*perm)[swapped], (*perm)[swapped + 1]);

  const Ints sizes = grouped->shape();
  const Shape& part = join->parts[0]->shape();
  const bool isShuffle =
      std::ranges::is_sorted(*perm) && isStatic(part) && isStatic(op.result()->shape()) &&
      llvm::all_of(join->parts, [&](const Value* other) { return other->shape() == part; }) &&
      sizes[swapped] == std::ssize(join->parts) && sizes[swapped + 1] == part[join->axis] &&
      elementCount(sizes.first(swapped)) == elementCount(Ints(part).first(join->axis));
  if (!isShuffle) return false;
  Value* woven = buildConcat(join->parts, join->axis, true, rewriter);
  return rewriter.replace(op, rewriter.reshape(woven, op.result()->shape()));
}

}  // namespace

std::span<const Pattern> joinPatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-concat", Op::concat, dropConcat},
      {"flatten-concats", Op::concat, flattenConcats},
      {"concatenate-stack", anyOp, concatenateStack},
      {"interleave-shuffle", Op::transpose, interleaveShuffle},
  };
  return patterns;
}

}  // namespace milane::passes
