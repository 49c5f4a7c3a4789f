// How a power of two passes through each op, and into constants.
#pragma once

#include "ir/op_builder.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/analysis/scores.h"

namespace milane::passes {

enum class ScaleRule {
  fixed,     ///< It needs its operands as they are.
  carries,   ///< Its float operands and results share one factor, as in `add`, `relu` or a move.
  layer,     ///< A product with a constant, which can take any factor, or a division by one.
  product,   ///< Its result has the factors of both operands.
  square,    ///< Its result has the square of the factor.
  root,      ///< `sqrt` or `rsqrt`.
  quotient,  ///< Its divisor is computed.
  norm,      ///< It cancels the factor, and `gamma` and `beta` can give another.
};

/// `scores` are those of the op's block. Their masks are sized for fp16 already.
ScaleRule scaleRuleOf(const Operation& op, const ValueSet& scores);

inline bool isNorm(const Operation& op) {
  return op.isAmong({Op::layer_norm, Op::instance_norm, Op::l2_norm});
}

/// For a `layer`: the parameters that hold the constant and the other operand.
std::pair<std::string_view, std::string_view> factorsOf(const Operation& op);

/// How many products each result of `op` sums; 0 if it does not use the accumulator.
int64_t termsOf(const Operation& op);

/// The plain constant that can take a factor for the stored constant `value`: itself, or the scales
/// or the palette that it is compressed with. Null if there is none.
const Value* storageOf(const Value& value);

/// `value` times 2^exponent, stored in the same way.
Value* scaledConstant(const Value& value, int exponent, OpBuilder& builder);

/// The highest exponent that keeps `size` within `limit`. Large if `size` is 0.
int roomUnder(double limit, double size);

}  // namespace milane::passes
