// Functions that the ANE lacks, built from those that it has. Every step is rounded to fp16, so
// each formula is arranged not to cancel or overflow for any fp16 argument. The tests try them all.
#include <cmath>
#include <numbers>

#include <llvm/ADT/STLExtras.h>

#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/match.h"
#include "passes/rules/doubts.h"

namespace milane::passes {
namespace {

using std::numbers::pi;

/// `x = count * period + rest`.
struct Periods {
  Expression count, rest;
};

/// The period is the sum of `pieces`. Each has so few bits that its product with the count, and so
/// the rest, is exact in fp16.
Periods takePeriods(const Expression& x, llvm::ArrayRef<double> pieces) {
  double period = 0;
  for (const double piece : pieces) period += piece;
  Periods taken{unary(Op::round, x * (1 / period)), x};
  for (const double piece : pieces) taken.rest = taken.rest - taken.count * piece;
  return taken;
}

/// 0 for an even whole number, and 0.5 for an odd one.
Expression halfIfOdd(const Expression& count) {
  const Expression half = count * 0.5;
  return half - unary(Op::floor, half);
}

/// `x = n * pi + angle`, with `angle` within 1.71 of 0, and `sign` the cosine of `n * pi`.
struct HalfTurns {
  Expression sign, angle;
};

HalfTurns takeHalfTurns(const Expression& x) {
  // 710 is 226 * pi, within 6e-5. Taking it out first leaves a count of at most 8 bits.
  const Periods coarse = takePeriods(x, {704, 6});
  const Periods fine = takePeriods(coarse.rest, {3, 0.140625});
  const Expression missed = fine.count * (pi - 3.140625) + coarse.count * (226 * pi - 710);
  return {1 - halfIfOdd(fine.count) * 4, fine.rest - missed};
}

Expression sine(const Expression& x) {
  const auto [sign, angle] = takeHalfTurns(x);
  return sign * (angle * polynomial(angle * angle, {1, -0.16665, 0.008309, -0.0001844}));
}

Expression cosine(const Expression& x) {
  const auto [sign, angle] = takeHalfTurns(x);
  return sign * polynomial(angle * angle, {1, -0.5, 1.0 / 24, -0.001386, 0.0000233});
}

/// Takes out quarter turns, so that the distance to a pole keeps its digits.
Expression tangent(const Expression& x) {
  // 177.5 is 113 quarter turns, within 2e-5. `scale` keeps such remainders from being subnormal.
  constexpr double scale = 256;
  const Periods coarse = takePeriods(x, {128, 48, 1.5});
  const Periods fine = takePeriods(coarse.rest, {1.5, 0.0703125, 0x1p-11});
  const Expression missed = fine.count * (scale * (pi / 2 - 1.5703125 - 0x1p-11)) +
                            coarse.count * (scale * (113 * pi / 2 - 177.5));
  const Expression angle = (fine.rest * scale - missed) * (1 / scale);
  const Expression square = angle * angle;
  const Expression ratio = angle * (15 - square) / (15 - square * 6);  // Padé's approximant.
  const Expression isOdd = binary(Op::greater, halfIfOdd(coarse.count + fine.count), 0.0);
  return select(isOdd, -1 / ratio, ratio);
}

/// By the half angle, which keeps the argument of `atan` within 1.
Expression arcSine(const Expression& x) {
  return unary(Op::atan, x / (unary(Op::sqrt, (1 - x) * (x + 1)) + 1)) * 2;
}

Expression arcCosine(const Expression& x) {
  const Expression size = unary(Op::abs, x);
  const Expression acute = unary(Op::atan, unary(Op::sqrt, (1 - size) / (size + 1))) * 2;
  return select(binary(Op::less, x, 0.0), pi - acute, acute);
}

/// `exp(x)` overflows from 11.09, but half of it only from 11.78.
Expression hyperbolicCosine(const Expression& x) {
  const Expression root = unary(Op::exp, unary(Op::abs, x) * 0.5);
  const Expression rising = root * 0.5 * root;
  return rising + 0.25 / rising;
}

/// The difference of two exponentials would cancel near 0.
Expression hyperbolicSine(const Expression& x) { return unary(Op::tanh, x) * hyperbolicCosine(x); }

/// Near 0, where 1 + x loses the digits of x, it is a series.
Expression inverseHyperbolicTangent(const Expression& x) {
  const Expression size = unary(Op::abs, x);
  const Expression near = x * polynomial(x * x, {1, 1.0 / 3, 1.0 / 5});
  const Expression far = logarithm((size + 1) / (1 - size)) * 0.5 * unary(Op::sign, x);
  return select(binary(Op::less, size, 0.35), near, far);
}

/// f(x) -> the formula for f. Its error is that of a few roundings: absolute for sin and cos, and
/// relative for the others.
template <Expression (*Formula)(const Expression&)>
bool spellOut(Operation& op, Rewriter& rewriter) {
  return hasAneOperands(op) && replaceBy(op, Formula(op.operand("x")), rewriter);
}

/// mod(x, y) -> x - floor_div(x, y) * y, in fp16, if `y` is one of 1, 2, 4, 8, 16 and 32. Then the
/// result is the same to the bit. With another divisor the product is rounded or overflows, and an
/// fp32 `x` has digits that the ANE would drop.
bool subtractMultiple(Operation& op, Rewriter& rewriter) {
  Value* x = op.operand("x");
  Value* y = op.operand("y");
  const double divisor = uniformValue(*y).value_or(0);
  int exponent = 0;
  const bool isExact = divisor >= 1 && divisor <= 32 && std::frexp(divisor, &exponent) == 0.5;
  return isExact && x->dtype() == fp16 && hasAneOperands(op) &&
         replaceBy(op, x - binary(Op::floor_div, x, y) * y, rewriter);
}

/// mod(x, y) -> r + select(sign(r) * sign(y) < 0, y, 0), where r = mod(x, y). Core ML is reported
/// to give r the sign of `x`, and this has the sign of `y` either way. Exact.
bool settleSign(Operation& op, Rewriter& rewriter) {
  const auto takesSign = [](const Operand& use) { return use.user().is(Op::sign); };
  if (llvm::any_of(op.result()->uses(), takesSign)) return false;
  Value* y = op.operand("y");
  const Expression rest = binary(Op::mod, op.operand("x"), y);
  const Expression isOpposite = binary(Op::less, unary(Op::sign, rest) * unary(Op::sign, y), 0.0);
  return replaceBy(op, rest + select(isOpposite, y, 0.0), rewriter);
}

/// reduce(x) * zeros -> (r - r) + zeros, where r = reduce(x). Exact but for the sign of 0.
bool subtractFromItself(Operation& op, Rewriter& rewriter) {
  Value* reduced = rules::zeroedReductionOf(op);
  if (!reduced) return false;
  Value* zeros = op.operand(reduced == op.operand("x") ? "y" : "x");
  return replaceBy(op, binary(Op::sub, reduced, reduced) + zeros, rewriter);
}

}  // namespace

std::span<const Pattern> functionPatterns(Chip chip) {
  static constexpr Pattern patterns[] = {
      {"spell-out-sin", Op::sin, spellOut<sine>},
      {"spell-out-cos", Op::cos, spellOut<cosine>},
      {"spell-out-tan", Op::tan, spellOut<tangent>},
      {"spell-out-asin", Op::asin, spellOut<arcSine>},
      {"spell-out-acos", Op::acos, spellOut<arcCosine>},
      {"spell-out-sinh", Op::sinh, spellOut<hyperbolicSine>},
      {"spell-out-cosh", Op::cosh, spellOut<hyperbolicCosine>},
      {"spell-out-atanh", Op::atanh, spellOut<inverseHyperbolicTangent>},
      {"subtract-multiple", Op::mod, subtractMultiple},
      {"settle-sign", Op::mod, settleSign},
      {"subtract-from-itself", Op::mul, subtractFromItself},
  };
  // H15 has sin and cos of its own.
  return std::span(patterns).subspan(chip < Chip::h15 ? 0 : 2);
}

}  // namespace milane::passes
