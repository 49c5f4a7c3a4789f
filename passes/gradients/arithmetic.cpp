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
  return at.param == "x" ? at.g() : at.g() * binary("floor_div", at.in("x"), at.in("y")) * -1;
}

/// Where a formula would multiply 0 by infinity, the gradient is 0.
Expression ofPower(const Backward& at) {
  const Expression x = at.in("x");
  const Expression y = at.in("y");
  if (at.param == "y")
    return select(binary("equal", x, 0.0), 0.0, at.g() * at.out() * logarithm(x));
  const Expression slope = y * binary("pow", x, y - 1);
  const bool isNeverZero = uniformValue(*at.op.operand("y")).value_or(0) != 0;
  return at.g() * (isNeverZero ? slope : select(binary("equal", y, 0.0), 0.0, slope));
}

/// Equal operands get half each.
Expression ofExtreme(const Backward& at) {
  const Expression own = at.in(at.param);
  const Expression other = otherOperand(at);
  return select(binary(at.op.is("maximum") ? "greater" : "less", own, other), at.g(),
                select(binary("equal", own, other), at.g() * 0.5, 0.0));
}

Expression ofSelect(const Backward& at) {
  const Expression cond = at.in("cond");
  return at.param == "a" ? select(cond, at.g(), 0.0) : select(cond, 0.0, at.g());
}

Expression oneMinusSquare(const Expression& x) { return (1 - x) * (1 + x); }

Expression ofArcsine(const Backward& at) {
  return at.g() / unary("sqrt", oneMinusSquare(at.in("x")));
}

Expression ofErf(const Backward& at) {
  return at.g() * unary("exp", unary("square", at.in("x")) * -1) * (2 * std::numbers::inv_sqrtpi);
}

Expression ofLog(const Backward& at) { return at.g() / (at.in("x") + at.call.real("epsilon")); }

/// The gradient is the first factor, because the cube alone overflows fp16 from 41 on.
Expression ofRsqrt(const Backward& at) { return at.g() * -0.5 * at.out() * at.out() * at.out(); }

}  // namespace

std::vector<Rule> arithmeticRules() {
  using At = const Backward&;
  return {
      {"identity", {"x"}, passedOn},
      {"cast", {"x"}, passedOn},
      {"add", {"x", "y"}, passedOn},
      {"sub", {"x", "y"}, [](At at) { return at.param == "x" ? at.g() : at.g() * -1; }},
      {"mul", {"x", "y"}, [](At at) { return at.g() * otherOperand(at); }},
      {"real_div", {"x", "y"}, ofQuotient},
      {"mod", {"x", "y"}, ofRemainder},
      {"pow", {"x", "y"}, ofPower},
      {"maximum", {"x", "y"}, ofExtreme},
      {"minimum", {"x", "y"}, ofExtreme},
      {"select", {"a", "b"}, ofSelect},

      {"abs", {"x"}, [](At at) { return at.g() * unary("sign", at.in("x")); }},
      {"square", {"x"}, [](At at) { return at.g() * at.in("x") * 2; }},
      {"sqrt", {"x"}, [](At at) { return at.g() * 0.5 / at.out(); }},
      {"rsqrt", {"x"}, ofRsqrt},
      {"inverse", {"x"}, [](At at) { return at.g() * -1 * at.out() * at.out(); }},
      {"exp", {"x"}, [](At at) { return at.g() * at.out(); }},
      {"exp2", {"x"}, [](At at) { return at.g() * std::numbers::ln2 * at.out(); }},
      {"log", {"x"}, ofLog},
      {"erf", {"x"}, ofErf},
      {"sin", {"x"}, [](At at) { return at.g() * unary("cos", at.in("x")); }},
      {"cos", {"x"}, [](At at) { return at.g() * unary("sin", at.in("x")) * -1; }},
      {"tan", {"x"}, [](At at) { return at.g() + at.g() * at.out() * at.out(); }},
      {"asin", {"x"}, ofArcsine},
      {"acos", {"x"}, [](At at) { return ofArcsine(at) * -1; }},
      {"atan", {"x"}, [](At at) { return at.g() / (unary("square", at.in("x")) + 1); }},
      {"sinh", {"x"}, [](At at) { return at.g() * unary("cosh", at.in("x")); }},
      {"cosh", {"x"}, [](At at) { return at.g() * unary("sinh", at.in("x")); }},
      {"tanh", {"x"}, [](At at) { return at.g() * oneMinusSquare(at.out()); }},
      {"atanh", {"x"}, [](At at) { return at.g() / oneMinusSquare(at.in("x")); }},

      {"ceil", {"x"}},
      {"floor", {"x"}},
      {"round", {"x"}},
      {"sign", {"x"}},
      {"floor_div", {"x", "y"}},
      {"fill_like", {"ref_tensor"}},
  };
}

}  // namespace milane::passes::gradients
