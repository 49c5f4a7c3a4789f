#include "passes/layout/products.h"

#include <algorithm>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/rewriter.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

bool isLowered(const Value& value) {
  return value.dtype() == fp16 && elementCount(value.shape()) > 0;
}

/// A constant with at most two axes that matter.
bool isConstantMatrix(const Value& value) {
  const Ints batch = Ints(value.shape()).first(std::max<int64_t>(value.rank() - 2, 0));
  return canRearrange(value) && isLowered(value) && elementCount(batch) == 1;
}

/// A stack of matrices, one of whose two axes is summed over.
struct Matrices {
  Matrices(Value* value, bool sumsOverLast) : value(value) {
    const Shape& shape = value->shape();
    this->sumsOverLast = sumsOverLast || shape.size() == 1;
    channels = shape[shape.size() - (this->sumsOverLast ? 1 : 2)];
    positions = this->sumsOverLast ? 1 : shape.back();
    // Rows of size 1 would leave the ANE nothing to run along, so take the nearest longer axis.
    const auto longer =
        std::find_if(shape.rbegin() + 1, shape.rend(), [](int64_t n) { return n > 1; });
    if (this->sumsOverLast && longer != shape.rend()) positions = *longer;
    count = elementCount(shape) / (channels * positions);
  }

  /// As `[count, channels, 1, positions]`.
  Value* channelsFirst(OpBuilder& builder) const {
    if (!sumsOverLast) return builder.reshape(value, {count, channels, 1, positions});
    return builder.transpose(builder.reshape(value, {count, 1, positions, channels}), {0, 3, 1, 2});
  }

  Value* value;
  bool sumsOverLast;
  int64_t count, channels, positions;
};

/// A layer has it as its weight, before or after that became a convolution.
bool isLayersWeight(const Value& matrix) {
  return llvm::any_of(matrix.uses(), [](const Operand& use) {
    return use.user().is(Op::reshape)
               ? isLayersWeight(*use.user().result())
               : use.param == "weight" && use.user().isAmong({Op::linear, Op::conv});
  });
}

/// Replaces `op` by the convolution of `data` with `weights`, which is a single matrix. The rows of
/// the result are the weights' if `weightsLead`, else the data's.
bool replaceByConv(Operation& op, Rewriter& rewriter, const Matrices& data, const Matrices& weights,
                   Value* bias, bool weightsLead) {
  const int64_t outputs = weights.positions;
  // The backward pass of a frozen layer takes its weight as it lies, which is then stored once.
  const bool goesBack = !weights.sumsOverLast && isLayersWeight(*weights.value);
  Value* matrix = weights.sumsOverLast || goesBack
                      ? weights.value
                      : rewriter.transpose(
                            rewriter.reshape(weights.value, {weights.channels, outputs}), {1, 0});
  Value* kernel = rewriter.reshape(matrix, goesBack ? Shape{weights.channels, outputs, 1, 1}
                                                    : Shape{outputs, weights.channels, 1, 1});
  if (kernel->name.empty()) kernel->name = weights.value->name;
  Value* product =
      rewriter.create(goesBack ? Op::conv_transpose : Op::conv,
                      {{"x", data.channelsFirst(rewriter)}, {"weight", kernel}, {"bias", bias}});
  product->name = op.result()->name;
  if (!weightsLead) product = rewriter.transpose(product, {0, 2, 3, 1});
  return rewriter.replace(op, rewriter.reshape(product, op.result()->shape()));
}

bool linearToConv(Operation& op, Rewriter& rewriter) {
  Value* bias = op.operand("bias");
  if (!isLowered(*op.operand("x")) || !isConstantMatrix(*op.operand("weight"))) return false;
  return replaceByConv(op, rewriter, {op.operand("x"), true}, {op.operand("weight"), true},
                       bias && uniformValue(*bias) != 0.0 ? bias : nullptr, false);
}

bool matmulToConv(Operation& op, Rewriter& rewriter) {
  Value* x = op.operand("x");
  Value* y = op.operand("y");
  if (!isLowered(*x) || !isLowered(*y) || isConstantMatrix(*x) == isConstantMatrix(*y))
    return false;
  const StaticCall call(op);
  const Matrices left(x, !call.flag("transpose_x"));
  const Matrices right(y, call.flag("transpose_y"));
  if (isConstantMatrix(*y)) return replaceByConv(op, rewriter, left, right, nullptr, false);
  // With the weights on the left, each matrix of the data must stay an image of its own.
  Matrices data = right;
  if (data.sumsOverLast && y->rank() > 1 && y->shape()[y->rank() - 2] == 1) {
    data.count *= std::exchange(data.positions, 1);
  }
  return replaceByConv(op, rewriter, data, left, nullptr, true);
}

}  // namespace

Patterns productPatterns() {
  return {
      {"linear-to-conv", Op::linear, linearToConv},
      {"matmul-to-conv", Op::matmul, matmulToConv},
  };
}

bool convertProducts(Function& function, PassContext& context) {
  return applyPatterns(function, productPatterns(), context);
}

}  // namespace milane::passes
