#include "passes/ane/half_precision.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/half.h"
#include "passes/ane/support.h"
#include "passes/rewrite/rewriter.h"

namespace milane::passes {
namespace {

/// What a constant is for, which decides what to do with values that fp16 lacks.
enum class Purpose { data, setting };

class Lowering {
 public:
  Lowering(Function& function, PassContext& context)
      : body_(function.body), context_(context), builder_(function.opset, body_.terminator()) {}

  void run() {
    for (Operation& op : llvm::make_early_inc_range(body_)) {
      if (suitsAneInHalf(op, context_.target)) lower(op);
    }
  }

 private:
  void lower(Operation& op) {
    builder_.moveBefore(op);
    if (op.is(Op::cast)) return lowerCast(op);
    lowerOperands(op);
    builder_.moveBefore(body_.next(op));
    builder_.location = op.location;
    for (Value& result : op.results()) {
      if (result.dtype() != fp32) continue;
      result.type.dtype = fp16;
      widenForUsers(result, result);
    }
  }

  /// Between the two float types a cast is the conversion itself. From or to bool, it is work that
  /// the ANE can do.
  void lowerCast(Operation& op) {
    Value* x = op.operand("x");
    if (x->dtype() == fp32 && op.result()->dtype() == boolean) {
      op.setOperand("x", halfOf(*x, Purpose::data));
    } else if (x->dtype() == boolean && op.result()->dtype() == fp32) {
      widenForUsers(*op.result(), *builder_.cast(x, fp16));
    } else if (x->dtype() == fp32 && op.result()->dtype() == fp16) {
      op.result()->replaceAllUsesWith(halves_.try_emplace({x, 0}, op.result()).first->second);
    }
  }

  /// Gives the users of `old` an fp32 copy of `half`. It is dead if they are all lowered too.
  void widenForUsers(Value& old, Value& half) {
    llvm::SmallVector<Operand*> uses(llvm::make_pointer_range(old.uses()));
    Value* wide = builder_.cast(&half, fp32);
    for (Operand* use : uses) use->set(wide);
  }

  void lowerOperands(Operation& op) {
    for (Operand& operand : op.operands()) {
      const Param& param = *op.def()->param(operand.param);
      if (operand.value()->dtype() != fp32 || !op.def()->dtypesOf(param).contains(fp16)) continue;
      const bool isSetting = param.role == Role::setting && operand.value()->rank() == 0;
      operand.set(halfOf(*operand.value(), isSetting ? Purpose::setting : Purpose::data));
    }
  }

  Value* halfOf(Value& value, Purpose purpose) {
    const Operation* cast = value.producer(Op::cast);
    if (cast && cast->operand("x")->dtype() == fp16) return cast->operand("x");
    const std::pair key(&value, static_cast<int>(purpose));
    if (Value* known = halves_.lookup(key)) return known;
    Value* half = nullptr;
    if (value.constant()) {
      half = builder_.constant(narrow(*value.constant(), purpose, value), value.name);
    } else if (const Operation* widened = value.producer(Op::constexpr_cast);
               widened && widened->operand("source_val")->constant()) {
      half = builder_.constant(*widened->operand("source_val")->constant(), value.name);
    } else if (isStoredConstant(value.producer())) {
      half = lowerCompressed(value);
    } else {
      half = builder_.cast(&value, fp16);
    }
    return halves_[key] = half;
  }

  /// Lowers the scales or the palette, so that the weight stays compressed.
  Value* lowerCompressed(Value& value) {
    const Operation& source = *value.producer();
    ValueMap copies;
    std::unique_ptr<Operation> copy = clone(source, copies);
    lowerOperands(*copy);
    const Types types = StaticCall(*copy).infer();
    for (std::size_t i = 0; i < types.size(); ++i) copy->result(i)->type.dtype = types[i].dtype;
    builder_.insert(std::move(copy));
    return builder_.cast(copies[&value], fp16);
  }

  Tensor narrow(const Tensor& wide, Purpose purpose, const Value& source) {
    if (purpose == Purpose::setting) return settingInHalf(wide);
    if (!overflowsHalf(wide)) return defer(wide).to(fp16);
    Buffer<float> clamped(wide.shape());
    int64_t count = 0;
    std::ranges::transform(Elements<float>(wide), clamped.begin(), [&](float value) {
      if (!std::isfinite(value) || std::abs(value) <= largestHalf) return value;
      ++count;
      return static_cast<float>(value < 0 ? maskedScore : largestHalf);
    });
    context_.diagnostics.warning(
        source.location, Code::fp16Overflow,
        "{} outside fp16's range; low ones become {} and high ones {}",
        countOf(count, "value of this constant is", "values of this constant are"), maskedScore,
        largestHalf);
    return clamped.finish().to(fp16);
  }

  Block& body_;
  PassContext& context_;
  OpBuilder builder_;
  /// By fp32 value and Purpose. Each is defined before the first op that asked for it.
  llvm::DenseMap<std::pair<Value*, int>, Value*> halves_;
};

}  // namespace

bool lowerToHalf(Function& function, PassContext& context) {
  Lowering(function, context).run();
  removeDeadCode(function);  // The fp32 constants, and the casts that nothing needs now.
  return true;
}

}  // namespace milane::passes
