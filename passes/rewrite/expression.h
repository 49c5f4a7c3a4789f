// Formulas in C++ notation, which become ops.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// A value, a number, or an op on other expressions. No op is made before `build`, so their order
/// does not depend on the order in which a C++ compiler evaluates arguments. An expression that is
/// used twice is built once.
class Expression {
 public:
  using Operands = std::vector<std::pair<std::string_view, Expression>>;

  Expression(Value* value);
  /// It takes the type of the operand beside it.
  Expression(double number);
  Expression(Op kind, Operands operands, std::vector<NamedArgument> settings = {});

  /// Not for a number.
  Value* build(OpBuilder& builder) const;

 private:
  struct Node;
  std::shared_ptr<Node> node_;
};

Expression unary(Op kind, const Expression& x, std::vector<NamedArgument> settings = {});
Expression binary(Op kind, const Expression& x, const Expression& y);
/// A reduction that keeps its axes, so that the result broadcasts against `x`.
Expression reduced(Op kind, const Expression& x, const Shape& axes);
Expression select(const Expression& cond, const Expression& a, const Expression& b);

Expression operator+(const Expression& x, const Expression& y);
Expression operator-(const Expression& x, const Expression& y);
Expression operator*(const Expression& x, const Expression& y);
Expression operator/(const Expression& x, const Expression& y);

/// With no epsilon, so that the logarithm of 0 is not a finite number.
Expression logarithm(const Expression& x);

/// By Horner's rule, from at least two coefficients, the constant one first.
Expression polynomial(const Expression& x, llvm::ArrayRef<double> coefficients);

/// Builds `expression` in place of the one result of `op`. Returns true, for a pattern to return.
bool replaceBy(Operation& op, const Expression& expression, Rewriter& rewriter);

}  // namespace milane::passes
