#include "passes/ane/half_precision.h"

#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "ir/tensor/deferred.h"
#include "ir/tensor/half.h"
#include "ir/tensor/kernels/strided.h"
#include "passes/ane/schedule.h"
#include "passes/ane/support.h"
#include "passes/precision/precision.h"
#include "passes/rewrite/rewriter.h"

namespace milane::passes {
namespace {

/// What a constant is for, which decides what to do with values that fp16 lacks.
enum class Purpose { data, setting };

class Lowering {
 public:
  Lowering(Function& function, PassContext& context)
      : body_(function.body), context_(context), builder_(function.opset, body_.terminator()) {}

  void run(const Schedule& schedule) {
    // The schedule knows ops by their addresses, so it is read before any is made.
    std::vector<std::pair<Operation*, bool>> ops;
    for (Operation& op : body_) {
      if (isStoredConstant(&op)) continue;
      const std::optional<Stage> stage = schedule.stageOf(&op);
      const bool isOnAne = !stage || stage->side == Side::ane;
      if (!isOnAne && !op.pin && readsOrGives(op, fp32) && suitsAneInHalf(op, context_.target)) {
        op.pin = joinsCpuStep;
      }
      ops.emplace_back(&op, isOnAne);
    }
    for (const auto& [op, isOnAne] : ops) {
      if (op->is(Op::cast) && op->result()->dtype() != fp16 &&
          wides_.count(op->operand("x")) != 0) {
        op->setOperand("x", wides_[op->operand("x")]);
      }
      if (isOnAne) {
        lower(*op);
      } else if (op->pin && op->pin != joinsCpuStep) {
        widen(*op);
      }
    }
  }

 private:
  static bool readsOrGives(const Operation& op, DType dtype) {
    return llvm::any_of(op.results(), [&](const Value& v) { return v.dtype() == dtype; }) ||
           llvm::any_of(op.operands(),
                        [&](const Operand& o) { return o.value()->dtype() == dtype; });
  }

  /// The reverse of `lower`. From one such op to the next, nothing is rounded to fp16.
  void widen(Operation& op) {
    const auto isTensor = [](const Value& value) { return value.type.isTensor(); };
    if (op.is(Op::cast) || op.blockCount() > 0 || !llvm::all_of(op.results(), isTensor) ||
        !llvm::all_of(op.operands(), [&](const Operand& o) { return isTensor(*o.value()); }) ||
        llvm::none_of(op.operands(), [](const Operand& o) { return o.value()->dtype() == fp16; })) {
      return;
    }
    builder_.moveBefore(op);
    for (Operand& operand : op.operands()) {
      Value* x = operand.value();
      if (x->dtype() != fp16) continue;
      const Operation* cast = x->producer(Op::cast);
      Value*& wide = wides_[x];
      if (!wide) wide = builder_.cast(cast ? cast->operand("x") : x, fp32);
      operand.set(wide);
    }
    builder_.moveBefore(body_.next(op));
    builder_.location = op.location;
    for (Value& result : op.results()) {
      if (result.dtype() != fp16) continue;
      llvm::SmallVector<Operand*> uses(llvm::make_pointer_range(result.uses()));
      result.type.dtype = fp32;
      Value* half = builder_.cast(&result, fp16);
      for (Operand* use : uses) use->set(half);
      wides_[half] = &result;
    }
  }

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
      const bool isSetting =
          (param.role == Role::setting && operand.value()->rank() == 0) || isSmallGuard(operand);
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
      half = builder_.constant(narrow(*value.constant(), purpose), value.name);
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

  /// What overflows here is a bound that means "none", since `pinMisfits` has pinned the rest.
  static Tensor narrow(const Tensor& wide, Purpose purpose) {
    if (purpose == Purpose::data) return defer(wide).to(fp16);
    return broadcastTo(settingInHalf(wide), wide.shape());
  }

  Block& body_;
  PassContext& context_;
  OpBuilder builder_;
  /// By fp32 value and Purpose. Each is defined before the first op that asked for it.
  llvm::DenseMap<std::pair<Value*, int>, Value*> halves_;
  /// For an fp16 value, the fp32 one that pinned ops read in its place.
  llvm::DenseMap<Value*, Value*> wides_;
};

}  // namespace

bool lowerToHalf(Function& function, PassContext& context) {
  pinGuards(function, context);
  pinMisfits(function);
  Lowering(function, context).run(Schedule(function, context.target, suitsAneInHalf));
  removeDeadCode(function);  // The fp32 constants, and the casts that nothing needs now.
  return true;
}

}  // namespace milane::passes
