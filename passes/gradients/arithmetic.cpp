// Gradients of arithmetic and of elementary functions.
#include <cmath>
#include <numbers>

#include "passes/gradients/rule.h"
#include "passes/rewrite/match.h"

namespace milane::passes::gradients {
namespace {

Expression passedOn(const Backward& at) { return at.g(); }

Expression otherOperand(const Backward& at) { return at.in(at.param == "x" ? "y" : "x"); }

Expression ofQuotient(const Backward& at) {
  const Expression scaled = at.g() / at.in("y");
  return at.param == "x" ? scaled : scaled * at.out() * -1;
}

Expression ofRemainder(const Backward& at) {
  return at.param == "x" ? at.g() : at.g() * binary(Op::floor_div, at.in("x"), at.in("y")) * -1;
}

/// Where a formula would multiply 0 by infinity, the gradient is 0.
Expression ofPower(const Backward& at) {
  const Expression x = at.in("x");
  const Expression y = at.in("y");
  if (at.param == "y")
    return select(binary(Op::equal, x, 0.0), 0.0, at.g() * at.out() * logarithm(x));
  const Expression slope = y * binary(Op::pow, x, y - 1);
  const bool isNeverZero = uniformValue(*at.op.operand("y")).value_or(0) != 0;
  return at.g() * (isNeverZero ? slope : select(binary(Op::equal, y, 0.0), 0.0, slope));
}

/// Equal operands get half each.
Expression ofExtreme(const Backward& at) {
  const Expression own = at.in(at.param);
  const Expression other = otherOperand(at);
  return select(binary(at.op.is(Op::maximum) ? Op::greater : Op::less, own, other), at.g(),
                select(binary(Op::equal, own, other), at.g() * 0.5, 0.0));
}

Expression ofSelect(const Backward& at) {
  const Expression cond = at.in("cond");
  return at.param == "a" ? select(cond, at.g(), 0.0) : select(cond, 0.0, at.g());
}

Expression oneMinusSquare(const Expression& x) { return (1 - x) * (1 + x); }

Expression ofArcsine(const Backward& at) {
  return at.g() / unary(Op::sqrt, oneMinusSquare(at.in("x")));
}

Expression ofErf(const Backward& at) {
  return at.g() * unary(Op::exp, unary(Op::square, at.in("x")) * -1) *
         (2 * std::numbers::inv_sqrtpi);
}

Expression ofLog(const Backward& at) { return at.g() / (at.in("x") + at.call.real("epsilon")); }

/// The gradient is the first factor, because the cube alone overflows fp16 from 41 on.
Expression ofRsqrt(const Backward& at) { return at.g() * -0.5 * at.out() * at.out() * at.out(); }

}  // namespace

std::vector<Rule> arithmeticRules() {
  using At = const Backward&;
  return {
      {Op::identity, {"x"}, passedOn},
      {Op::cast, {"x"}, passedOn},
      {Op::add, {"x", "y"}, passedOn},
      {Op::sub, {"x", "y"}, [](At at) { return at.param == "x" ? at.g() : at.g() * -1; }},
      {Op::mul, {"x", "y"}, [](At at) { return at.g() * otherOperand(at); }},
      {Op::real_div, {"x", "y"}, ofQuotient},
      {Op::mod, {"x", "y"}, ofRemainder},
      {Op::pow, {"x", "y"}, ofPower},
      {Op::maximum, {"x", "y"}, ofExtreme},
      {Op::minimum, {"x", "y"}, ofExtreme},
      {Op::select, {"a", "b"}, ofSelect},

      {Op::abs, {"x"}, [](At at) { return at.g() * unary(Op::sign, at.in("x")); }},
      {Op::square, {"x"}, [](At at) { return at.g() * at.in("x") * 2; }},
      {Op::sqrt, {"x"}, [](At at) { return at.g() * 0.5 / at.out(); }},
      {Op::rsqrt, {"x"}, ofRsqrt},
      {Op::inverse, {"x"}, [](At at) { return at.g() * -1 * at.out() * at.out(); }},
      {Op::exp, {"x"}, [](At at) { return at.g() * at.out(); }},
      {Op::exp2, {"x"}, [](At at) { return at.g() * std::numbers::ln2 * at.out(); }},
      {Op::log, {"x"}, ofLog},
      {Op::erf, {"x"}, ofErf},
      {Op::sin, {"x"}, [](At at) { return at.g() * unary(Op::cos, at.in("x")); }},
      {Op::cos, {"x"}, [](At at) { return at.g() * unary(Op::sin, at.in("x")) * -1; }},
      {Op::tan, {"x"}, [](At at) { return at.g() + at.g() * at.out() * at.out(); }},
      {Op::asin, {"x"}, ofArcsine},
      {Op::acos, {"x"}, [](At at) { return ofArcsine(at) * -1; }},
      {Op::atan, {"x"}, [](At at) { return at.g() / (unary(Op::square, at.in("x")) + 1); }},
      {Op::sinh, {"x"}, [](At at) { return at.g() * unary(Op::cosh, at.in("x")); }},
      {Op::cosh, {"x"}, [](At at) { return at.g() * unary(Op::sinh, at.in("x")); }},
      {Op::tanh, {"x"}, [](At at) { return at.g() * oneMinusSquare(at.out()); }},
      {Op::atanh, {"x"}, [](At at) { return at.g() / oneMinusSquare(at.in("x")); }},

      {Op::ceil, {"x"}},
      {Op::floor, {"x"}},
      {Op::round, {"x"}},
      {Op::sign, {"x"}},
      {Op::floor_div, {"x", "y"}},
      {Op::fill_like, {"ref_tensor"}},
  };
}

}  // namespace milane::passes::gradients
