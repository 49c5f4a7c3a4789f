// Casts that change nothing.
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// Every value of `from` is a value of `to`.
bool isExact(DType from, DType to) {
  if (isFloat(from)) return from == to || (from == fp16 && to == fp32);
  if (!isFloat(to)) {
    return lowestValue(to) <= lowestValue(from) && highestValue(from) <= highestValue(to);
  }
  const double largestExactInteger = to == fp16 ? 0x1p11 : 0x1p24;
  return highestValue(from) <= largestExactInteger;
}

/// cast(x) -> x, if it has that type already.
bool dropCast(Operation& op, Rewriter& rewriter) {
  Value* x = op.operand("x");
  return x->dtype() == op.result()->dtype() && rewriter.replace(op, x);
}

/// cast(cast(x, wide), t) -> cast(x, t), if `wide` holds all of x's type. From a float, an integer
/// saturates, and from an integer it wraps, so the first cast must not change which of them
/// applies.
bool skipExactCast(Operation& op, Rewriter& rewriter) {
  const Operation* first = op.operand("x")->producer("cast");
  if (!first) return false;
  Value* x = first->operand("x");
  const DType wide = first->result()->dtype();
  const DType last = op.result()->dtype();
  if (!isExact(x->dtype(), wide)) return false;
  if (isInteger(last) && isFloat(x->dtype()) != isFloat(wide) && !isExact(x->dtype(), last)) {
    return false;
  }
  rewriter.setOperand(op, "x", x);
  return true;
}

}  // namespace

std::span<const Pattern> castPatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-cast", "cast", dropCast},
      {"skip-exact-cast", "cast", skipExactCast},
  };
  return patterns;
}

}  // namespace milane::passes
