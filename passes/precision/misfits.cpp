// A constant that fp16 cannot hold keeps its op in fp32. The result is then likely to be out of
// range too, so its size is estimated, with 1 for every ordinary value, and ops are pinned for as
// long as the estimate stays extreme.
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/ane/support.h"
#include "passes/precision/precision.h"

namespace milane::passes {
namespace {

constexpr double hugeFrom = 0x1p10;
constexpr double tinyBelow = 0x1p-7;

struct Estimate {
  double size = 1;
  /// Only its negative elements are huge, as in a mask.
  bool isLow = false;
};

/// The result is as many times smaller as this operand is.
bool isFactor(const Operand& operand) {
  const Operation& op = operand.user();
  if (op.def()->isCompressed || op.def()->work)
    return operand.param != "bias" && operand.param != "offset";
  return op.isAmong({Op::mul, Op::real_div, Op::gather, Op::quantize, Op::dequantize}) ||
         operand.param == "gamma" || (op.is(Op::linear_activation) && operand.param == "alpha");
}

/// No fp16 number gets past it, so infinity will do in its place.
bool isIdleBound(const Operand& operand, const Extent& extent) {
  const Operation& op = operand.user();
  const bool isLow = extent.highest < halfOverflow;
  if (op.is(Op::clip)) return isLow == (operand.param == "alpha");
  if (op.is(Op::pad)) {
    return isLow && llvm::all_of(op.result()->uses(),
                                 [](const Operand& use) { return use.user().is(Op::max_pool); });
  }
  return op.result()->dtype() == boolean ||
         (isLow ? op.isAmong({Op::maximum, Op::threshold}) : op.is(Op::minimum));
}

class Misfits {
 public:
  void visit(Operation& op) {
    if (!op.def() || op.is(Op::const_) || op.pin == rescalesOnCpu || op.resultCount() == 0) return;
    llvm::SmallVector<std::optional<Estimate>, 4> extremes;
    for (const Operand& operand : op.operands()) extremes.push_back(extremeOf(operand));
    if (llvm::none_of(extremes, [](const auto& extreme) { return extreme.has_value(); })) return;
    pin(op, "a constant, or what comes of it, is beyond fp16's range");
    const Estimate estimate = estimateOf(op, extremes);
    if (estimate.size <= hugeFrom && estimate.size >= tinyBelow) return;
    if (estimate.size < 1 && isOnlyAdded(*op.result())) return;
    for (const Value& result : op.results()) {
      if (result.dtype() == fp32) extremes_[&result] = estimate;
    }
  }

 private:
  std::optional<Estimate> extremeOf(const Operand& operand) const {
    const Value& value = *operand.value();
    if (value.dtype() != fp32) return std::nullopt;
    const Tensor* tensor = value.constant();
    std::optional<Estimate> extreme;
    if (const auto found = extremes_.find(&value); found != extremes_.end()) {
      extreme = found->second;
    } else if (tensor &&
               (overflowsHalf(*tensor) || (isFactor(operand) && vanishesInHalf(*tensor)))) {
      const Extent extent = extentOf(*tensor);
      if (extent.largest > 1 && isIdleBound(operand, extent)) return std::nullopt;
      extreme = {extent.largest, extent.highest < halfOverflow};
    }
    const Operation& op = operand.user();
    const bool shrinks = extreme && extreme->size < 1 && isFactor(operand) && !op.is(Op::real_div);
    return shrinks && !isStoredConstant(&op) && isOnlyAdded(*op.result()) ? std::nullopt : extreme;
  }

  static Estimate estimateOf(const Operation& op,
                             llvm::ArrayRef<std::optional<Estimate>> extremes) {
    Estimate product, largest{0, true};
    for (const auto& [operand, extreme] : llvm::zip(op.operands(), extremes)) {
      if (!isFloat(operand.value()->dtype())) continue;
      const Tensor* tensor = operand.value()->constant();
      const double size = extreme ? extreme->size : tensor ? extentOf(*tensor).largest : 1;
      if (isFactor(operand)) {
        product.size *= op.is(Op::real_div) && operand.param == "y" ? 1 / size : size;
        product.isLow |= extreme && extreme->isLow && op.is(Op::mul);
      } else if (extreme || op.def()->param(operand.param)->role == Role::data) {
        largest = {std::max(largest.size, size), largest.isLow && (!extreme || extreme->isLow)};
      }
    }
    constexpr double typicalCode = 64;
    if (op.def()->isCompressed) return {product.size * (op.operand("scale") ? typicalCode : 1)};
    if (op.isAmong({Op::layer_norm, Op::instance_norm, Op::l2_norm})) return product;
    if (op.is(Op::square)) return {largest.size * largest.size};
    if (op.is(Op::sqrt)) return {std::sqrt(largest.size)};
    if (op.is(Op::rsqrt)) return {1 / std::sqrt(largest.size)};
    if (op.is(Op::inverse)) return {1 / largest.size};
    const bool isHuge = largest.size > 1;
    const bool dropsLow = op.isAmong({Op::maximum, Op::reduce_max, Op::max_pool, Op::topk, Op::relu,
                                      Op::exp, Op::reduce_log_sum_exp});
    if (op.isAmong({Op::softmax, Op::sigmoid, Op::sign, Op::log, Op::cos,
                    Op::scaled_dot_product_attention}) ||
        (isHuge && op.isAmong({Op::clip, Op::tanh, Op::sin, Op::relu6})) ||
        (isHuge && largest.isLow && dropsLow) || isFloored(op)) {
      return {};
    }
    if (llvm::none_of(op.operands(), isFactor)) return largest;
    return largest.size > hugeFrom ? Estimate{std::max(product.size, largest.size)} : product;
  }

  /// `legalise` ends a mask with such a floor.
  static bool isFloored(const Operation& op) {
    return op.is(Op::maximum) && op.operand("x")->producer(Op::select) &&
           op.operand("y")->constant() && !overflowsHalf(op.operand("y")->constant()->to(fp32));
  }

  llvm::DenseMap<const Value*, Estimate> extremes_;
};

}  // namespace

bool isOnlyAdded(const Value& value) {
  return llvm::all_of(value.uses(), [&](const Operand& use) {
    const Operation& user = use.user();
    if (user.def() && user.def()->movesElements && user.resultCount() == 1)
      return isOnlyAdded(*user.result());
    if (!user.is(Op::add) && !user.is(Op::sub)) return false;
    const Value* other = user.operand(use.param == "x" ? "y" : "x");
    const Operation* source = other->producer();
    return other != &value && !isStoredConstant(source) &&
           (!source || !value.producer() || source->kind() != value.producer()->kind());
  });
}

void pinMisfits(Function& function) {
  Misfits misfits;
  for (Operation& op : function.body) misfits.visit(op);
}

}  // namespace milane::passes
