#include "passes/rewrite/expression.h"

#include <llvm/ADT/STLExtras.h>

namespace milane::passes {

struct Expression::Node {
  Value* value = nullptr;
  double number = 0;
  std::optional<Op> kind{};
  Operands operands{};
  std::vector<NamedArgument> settings{};

  bool isNumber() const { return !value && !kind; }
};

Expression::Expression(Value* value) : node_(std::make_shared<Node>(Node{.value = value})) {}

Expression::Expression(double number) : node_(std::make_shared<Node>(Node{.number = number})) {}

Expression::Expression(Op kind, Operands operands, std::vector<NamedArgument> settings)
    : node_(std::make_shared<Node>(
          Node{.kind = kind, .operands = std::move(operands), .settings = std::move(settings)})) {}

Value* Expression::build(OpBuilder& builder) const {
  if (node_->value) return node_->value;
  std::vector<NamedArgument> arguments;
  for (const auto& [param, operand] : node_->operands) {
    if (operand.node_->isNumber()) {
      arguments.emplace_back(param, operand.node_->number);
    } else {
      arguments.emplace_back(param, operand.build(builder));
    }
  }
  for (const NamedArgument& setting : node_->settings) arguments.push_back(setting);
  return node_->value = builder.createOp(*node_->kind, arguments).result();
}

Expression unary(Op kind, const Expression& x, std::vector<NamedArgument> settings) {
  return {kind, {{"x", x}}, std::move(settings)};
}

Expression reduced(Op kind, const Expression& x, const Shape& axes) {
  return unary(kind, x, {{"axes", axes}, {"keep_dims", true}});
}

Expression binary(Op kind, const Expression& x, const Expression& y) {
  return {kind, {{"x", x}, {"y", y}}};
}

Expression select(const Expression& cond, const Expression& a, const Expression& b) {
  return {Op::select, {{"cond", cond}, {"a", a}, {"b", b}}};
}

Expression operator+(const Expression& x, const Expression& y) { return binary(Op::add, x, y); }
Expression operator-(const Expression& x, const Expression& y) { return binary(Op::sub, x, y); }
Expression operator*(const Expression& x, const Expression& y) { return binary(Op::mul, x, y); }
Expression operator/(const Expression& x, const Expression& y) {
  return binary(Op::real_div, x, y);
}

Expression logarithm(const Expression& x) { return unary(Op::log, x, {{"epsilon", 0.0}}); }

Expression polynomial(const Expression& x, llvm::ArrayRef<double> coefficients) {
  Expression sum = coefficients.back();
  for (const double coefficient : llvm::reverse(coefficients.drop_back())) {
    sum = x * sum + coefficient;
  }
  return sum;
}

bool replaceBy(Operation& op, const Expression& expression, Rewriter& rewriter) {
  return rewriter.replace(op, expression.build(rewriter));
}

}  // namespace milane::passes
