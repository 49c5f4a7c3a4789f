// Gradients of matrix products and attention.
#include <cmath>

#include "ir/tensor/half.h"
#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

/// A stack of matrices, each to be read transposed or not.
struct Matrices {
  Value* stored;
  bool isTransposed = false;

  Matrices flipped() const { return {stored, !isTransposed}; }
  int64_t rows() const { return stored->shape().end()[isTransposed ? -1 : -2]; }
  Ints batch() const { return Ints(stored->shape()).first(stored->rank() - 2); }
};

Value* multiplied(OpBuilder& builder, const Matrices& x, const Matrices& y) {
  return builder.create(Op::matmul, {{"x", x.stored},
                                     {"y", y.stored},
                                     {"transpose_x", x.isTransposed},
                                     {"transpose_y", y.isTransposed}});
}

/// A vector is one row of `x` or one column of `y`.
Matrices matricesOf(const Site& at, std::string_view param, std::string_view flag) {
  Value* value = at.value(param);
  if (value->rank() > 1) return {value, at.call.flag(flag)};
  const int64_t size = value->shape()[0];
  return {at.builder.reshape(value, param == "x" ? Shape{1, size} : Shape{size, 1})};
}

Value* asOneMatrix(OpBuilder& builder, Value* x) {
  const int64_t columns = x->shape().back();
  return builder.reshape(x, {elementCount(x->shape()) / columns, columns});
}

Expression ofMatmul(const Backward& at) {
  OpBuilder& builder = at.builder;
  Matrices x = matricesOf(at, "x", "transpose_x");
  const Matrices y = matricesOf(at, "y", "transpose_y");
  Shape shape = *broadcastShapes(x.batch(), y.batch());
  shape.insert(shape.end(), {x.rows(), y.flipped().rows()});
  Matrices g{builder.reshape(at.gradient(), shape)};

  const Matrices own = at.param == "x" ? x : y;
  if (at.param == "y" && elementCount(y.batch()) == 1 && !x.isTransposed) {
    // A weight that the batch shares needs one product, not one for each member and then a sum.
    x.stored = asOneMatrix(builder, x.stored);
    g.stored = asOneMatrix(builder, g.stored);
  }
  const Matrices left = at.param == "x" ? g : x.flipped();
  const Matrices right = at.param == "x" ? y.flipped() : g;
  Value* product = own.isTransposed ? multiplied(builder, right.flipped(), left.flipped())
                                    : multiplied(builder, left, right);
  return builder.reshape(fitted(builder, product, own.stored->shape()), at.shape());
}

Value* expandLinear(const Site& at) {
  Value* product = multiplied(at.builder, {at.value("x")}, {at.value("weight"), true});
  return at.op.operand("bias") ? at.build(product + at.in("bias")) : product;
}

Value* expandEinsum(const Site& at) {
  const Values values = at.op.operandList("values");
  const Shape order = values[0]->rank() == 3 ? Shape{1, 0, 2} : Shape{0, 2, 1, 3};
  Value* x = at.builder.transpose(values[0], order);
  Value* y = at.builder.transpose(values[1], order);
  return at.builder.transpose(multiplied(at.builder, {x}, {y}), order);
}

/// In the steps that `legalise` gives the op itself, so that `compile` computes them once.
Value* expandAttention(const Site& at) {
  const Expression query = at.in("query") * (1 / std::sqrt(at.call.shape("query").back()));
  Expression scores(Op::matmul, {{"x", query}, {"y", at.in("key")}}, {{"transpose_y", true}});
  if (Value* mask = at.value("attn_mask")) {
    scores = mask->dtype() == boolean ? select(mask, scores, maskedScore)
                                      : scores + binary(Op::maximum, mask, maskedScore);
  }
  return at.build(binary(Op::matmul, unary(Op::softmax, scores, {{"axis", -1}}), at.in("value")));
}

}  // namespace

std::vector<Rule> productRules() {
  return {
      {Op::matmul, {"x", "y"}, ofMatmul},
      {Op::linear, {"x", "weight", "bias"}, nullptr, expandLinear},
      {Op::einsum, {"values"}, nullptr, expandEinsum},
      {Op::scaled_dot_product_attention,
       {"query", "key", "value", "attn_mask"},
       nullptr,
       expandAttention},
  };
}

}  // namespace milane::passes::gradients
