// Conversions that change nothing. One that rounds, as fp32 -> fp16 -> fp32 does, stays.
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/elements.h"
#include "ir/tensor/half.h"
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

/// cast(cast(x, middle), last) is cast(x, last) for every `x` of type `from`.
bool canSkip(DType from, DType middle, DType last) {
  // Whatever fp32 rounds of an integer is not 0, and too large for fp16.
  if (isInteger(from) && middle == fp32 && (last == fp16 || last == boolean)) return true;
  // Wrapping keeps the low bits.
  if (isInteger(from) && isInteger(middle) && isInteger(last) &&
      bitWidth(last) <= bitWidth(middle)) {
    return true;
  }
  // From a float an integer saturates, and from an integer it wraps.
  const bool changesOverflow = isInteger(last) && isFloat(from) != isFloat(middle);
  return isExact(from, middle) && (!changesOverflow || isExact(from, last));
}

/// cast(cast(x, middle), t) -> cast(x, t), if the first loses nothing that the second would keep.
bool skipCast(Operation& op, Rewriter& rewriter) {
  const Operation* first = op.operand("x")->producer(Op::cast);
  if (!first) return false;
  Value* x = first->operand("x");
  if (!canSkip(x->dtype(), first->result()->dtype(), op.result()->dtype())) return false;
  rewriter.setOperand(op, "x", x);
  return true;
}

/// quantize(dequantize(q)) -> q, with the same type, scale, zero point and axis. Even fp16 rounds a
/// product by far less than half a step, if the scale is normal and no product overflows.
bool cancelQuantization(Operation& op, Rewriter& rewriter) {
  const Operation* first = op.operand("input")->producer(Op::dequantize);
  if (!first || first->operand("input")->dtype() != op.result()->dtype()) return false;
  for (const std::string_view param : {"scale", "zero_point", "axis"}) {
    if (first->operand(param) != op.operand(param)) return false;
  }
  const Tensor* scale = op.operand("scale")->constant();
  const auto isSafe = [&](double step) {
    return std::abs(step) >= (scale->dtype() == fp16 ? smallestNormalHalf : 0x1p-126) &&
           std::abs(step) * UINT8_MAX <= highestValue(scale->dtype());
  };
  return scale && llvm::all_of(Elements<double>(*scale), isSafe) &&
         rewriter.replace(op, first->operand("input"));
}

}  // namespace

std::span<const Pattern> castPatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-cast", Op::cast, dropCast},
      {"skip-cast", Op::cast, skipCast},
      {"cancel-quantization", Op::quantize, cancelQuantization},
  };
  return patterns;
}

}  // namespace milane::passes
