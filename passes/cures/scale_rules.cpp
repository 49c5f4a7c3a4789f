#include "passes/cures/scale_rules.h"

#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "passes/ane/support.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

std::string_view scaledParameterOf(const Operation& compressed) {
  for (const std::string_view param : {"scale", "lut", "nonzero_data", "source_val"}) {
    if (compressed.operand(param)) return param;
  }
  return {};
}

bool carries(const Operation& op) {
  return op.def()->movesElements ||
         (op.is(Op::cast) && isFloat(op.result()->dtype()) && isFloat(op.operand("x")->dtype())) ||
         op.isAmong({Op::add,
                     Op::sub,
                     Op::maximum,
                     Op::minimum,
                     Op::abs,
                     Op::relu,
                     Op::leaky_relu,
                     Op::prelu,
                     Op::clip,
                     Op::pad,
                     Op::max_pool,
                     Op::avg_pool,
                     Op::reduce_sum,
                     Op::reduce_mean,
                     Op::reduce_max,
                     Op::reduce_min,
                     Op::reduce_l1_norm,
                     Op::reduce_l2_norm,
                     Op::reduce_argmax,
                     Op::reduce_argmin,
                     Op::topk,
                     Op::argsort,
                     Op::upsample_bilinear,
                     Op::resize_bilinear,
                     Op::cumsum});
}

}  // namespace

ScaleRule scaleRuleOf(const Operation& op, const ValueSet& scores) {
  const auto isOdd = [](const Operand& operand) {
    const Value& value = *operand.value();
    return !value.type.isTensor() ||
           (isFloat(value.dtype()) && isStoredConstant(value.producer()) && !storageOf(value));
  };
  if (!op.def() || op.pin || op.resultCount() == 0 || isStoredConstant(&op) ||
      llvm::any_of(op.operands(), isOdd)) {
    return ScaleRule::fixed;
  }
  if (carries(op)) {
    const bool masks = scores.contains(op.result()) &&
                       (!op.def()->movesElements || op.is(Op::select)) && !op.is(Op::cast);
    return masks ? ScaleRule::fixed : ScaleRule::carries;
  }
  if (!isFloat(op.result()->dtype())) return ScaleRule::fixed;
  if (isNorm(op)) return ScaleRule::norm;
  if (op.isAmong({Op::sqrt, Op::rsqrt})) return ScaleRule::root;
  if (op.isAmong({Op::square, Op::reduce_sum_square}) ||
      (op.is(Op::mul) && op.operand("x") == op.operand("y")) ||
      (op.is(Op::pow) && uniformValue(*op.operand("y")) == 2)) {
    return ScaleRule::square;
  }
  if (!op.isAmong({Op::mul, Op::real_div, Op::matmul, Op::linear, Op::conv, Op::conv_transpose})) {
    return ScaleRule::fixed;
  }
  const auto [constant, data] = factorsOf(op);
  if (op.operand(data)->producer(Op::dequantize) && op.def()->sums != Sums::none)
    return ScaleRule::fixed;
  if (isStoredConstant(op.operand(constant)->producer())) return ScaleRule::layer;
  return op.is(Op::real_div) ? ScaleRule::quotient : ScaleRule::product;
}

std::pair<std::string_view, std::string_view> factorsOf(const Operation& op) {
  if (!op.def()->weight.empty()) return {op.def()->weight, "x"};
  if (!op.is(Op::real_div) && isStoredConstant(op.operand("x")->producer())) return {"x", "y"};
  return {"y", "x"};
}

int64_t termsOf(const Operation& op) try {
  if (op.def()->sums == Sums::none) return 0;
  const int64_t work = op.def()->work(StaticCall(op));
  return std::max<int64_t>(work / std::max<int64_t>(elementCount(op.result()->shape()), 1), 1);
} catch (const NotKnown&) {
  return 1;
}

const Value* storageOf(const Value& value) {
  if (value.constant()) return isFloat(value.dtype()) ? &value : nullptr;
  if (!isStoredConstant(value.producer())) return nullptr;
  const Value* inner = value.producer()->operand(scaledParameterOf(*value.producer()));
  return inner ? storageOf(*inner) : nullptr;
}

Value* scaledConstant(const Value& value, int exponent, OpBuilder& builder) {
  if (const Tensor* tensor = value.constant()) {
    const Tensor factor = scalarTensor(DType::fp64, std::ldexp(1.0, exponent));
    return builder.constant(scaled(defer(*tensor), factor), value.name);
  }
  const Operation& op = *value.producer();
  const std::string_view param = scaledParameterOf(op);
  ValueMap copies;
  std::unique_ptr<Operation> copy = clone(op, copies);
  copy->setOperand(param, scaledConstant(*op.operand(param), exponent, builder));
  builder.insert(std::move(copy));
  return copies[&value];
}

int roomUnder(double limit, double size) {
  constexpr int plenty = 200;
  return size > 0 ? std::ilogb(limit / size) : plenty;
}

}  // namespace milane::passes
