#include <llvm/ADT/STLExtras.h>

#include "ir/tensor/elements.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/match.h"
#include "passes/rewrite/selection.h"
#include "passes/simplify/parts.h"
#include "passes/speed/speed.h"
#include "target/limits.h"

namespace milane::passes {
namespace {

/// The axis of the operand of a regrouping that is `axis` of its result, if one is.
std::optional<int64_t> axisBefore(const Operation& op, int64_t axis) {
  const Shape& before = op.operand("x")->shape();
  const Shape& after = op.result()->shape();
  const int64_t inner = elementCount(Ints(after).subspan(axis + 1));
  for (int64_t own = 0; own < rankOf(before); ++own) {
    if (before[own] == after[axis] && elementCount(Ints(before).subspan(own + 1)) == inner)
      return own;
  }
  return std::nullopt;
}

/// Makes a run of places along one axis of a value, from as early as nothing else needs the rest.
class Hoister {
 public:
  Hoister(Run run, Rewriter& rewriter) : run_(run), rewriter_(rewriter) {}

  /// Doing so spares a product some of its work.
  static bool savesWork(const Value& value, int64_t axis, int depth = reach) {
    const Operation* op = value.hasOneUse() && depth > 0 ? value.producer() : nullptr;
    if (!op || !op->def() || op->pin) return false;
    if (regrouped(op)) {
      const std::optional<int64_t> own = axisBefore(*op, axis);
      return own && savesWork(*op->operand("x"), *own, depth - 1);
    }
    if (!worksByParts(*op, axis)) return false;
    return op->def()->work || llvm::any_of(op->operands(), [&](const Operand& operand) {
             return operand.value()->shape() == value.shape() &&
                    savesWork(*operand.value(), axis, depth - 1);
           });
  }

  Value* partOf(Value* value, int64_t axis, int depth = reach) {
    const Operation* op = value->producer();
    // A norm or an activation before a product is spared too.
    const bool isPrivate = op && value->hasOneUse() && depth > 0 && !op->pin && !op->is(Op::const_);
    if (isPrivate && regrouped(op) && savesWork(*value, axis)) {
      Shape shape = value->shape();
      shape[axis] = run_.count;
      return rewriter_.reshape(partOf(op->operand("x"), *axisBefore(*op, axis), depth - 1), shape);
    }
    if (!isPrivate || !worksByParts(*op, axis)) return takeRun(value, axis, run_, rewriter_);
    const auto earlier = [&](Value* operand, int64_t own) {
      return partOf(operand, own, depth - 1);
    };
    return onParts(*op, axis, earlier, rewriter_);
  }

 private:
  static constexpr int reach = 12;

  Run run_;
  Rewriter& rewriter_;
};

/// slice(f(x)) -> f(slice(x)), for a slice of one axis and ops f that include a product and have no
/// other user, as in `logits[:, -1]`. No rounding changes.
bool hoistSlice(Operation& op, Rewriter& rewriter) {
  Value* x = op.operand("x");
  if (!x->hasOneUse() || !hasAneOperands(op)) return false;
  const std::vector<Cuts> parts = partsTakenBy(op);
  if (parts.empty()) return false;
  std::optional<int64_t> axis;
  for (int64_t i = 0; i < x->rank(); ++i) {
    if (parts[0][i].step < 0 || (axis && parts[0][i].count != x->shape()[i])) return false;
    if (parts[0][i].count != x->shape()[i]) axis = i;
  }
  if (!axis || !Hoister::savesWork(*x, *axis)) return false;
  const Cut& cut = parts[0][*axis];
  Value* part = Hoister({cut.first, cut.count, cut.step}, rewriter).partOf(x, *axis);
  return rewriter.replace(op, rewriter.reshape(part, op.result()->shape()));
}

/// f(x, a constant of one repeated number) -> f(x, that number), for an elementwise f, if `x` gives
/// the result its shape. A compressor would otherwise take a mask's constant for a weight.
bool shrinkUniformConstant(Operation& op, Rewriter& rewriter) {
  if (op.def()->axes != AxisRule::elementwise) return false;
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (!value.constant() || !isFloat(value.dtype()) || value.constant()->size() < 2) continue;
    const auto spans = [&](const Operand& other) {
      return &other != &operand && other.value()->shape() == op.result()->shape();
    };
    const std::optional<double> number =
        isStatic(op.result()->shape()) && llvm::any_of(op.operands(), spans) ? uniformValue(value)
                                                                             : std::nullopt;
    if (!number) continue;
    rewriter.setOperand(op, operand.param, rewriter.constant(scalarTensor(value.dtype(), *number)));
    return true;
  }
  return false;
}

/// reshape(transpose(reshape(x))) -> the same with one more axis in the middle, if the channels are
/// the last axis before and after, but a part of it in between. That is how coremltools writes the
/// windows of Swin, and it keeps `layout` from moving the channels. Exact.
bool freeChannels(Operation& op, Rewriter& rewriter) {
  const Operation* turn = soleProducer(op.operand("x"), Op::transpose);
  const Operation* first = turn ? soleProducer(turn->operand("x"), Op::reshape) : nullptr;
  std::optional<Shape> perm = first ? permOf(*turn) : std::nullopt;
  if (!perm || !hasAneOperands(op) || !hasAneOperands(*first)) return false;
  Value* x = first->operand("x");
  Shape middle = first->result()->shape();
  const int64_t rank = rankOf(middle);
  if (x->rank() == 0 || op.result()->rank() == 0 || rank == 0 || rank >= target::Limits::rank)
    return false;
  const int64_t channels = x->shape().back();
  if (perm->back() != rank - 1 || op.result()->shape().back() != channels || channels == 1 ||
      middle.back() == channels || middle.back() % channels != 0) {
    return false;
  }
  middle.back() /= channels;
  middle.push_back(channels);
  perm->push_back(rank);
  return rewriter.replace(op,
                          rewriter.reshape(rewriter.transpose(rewriter.reshape(x, middle), *perm),
                                           op.result()->shape()));
}

}  // namespace

Patterns economyPatterns() {
  return {{"hoist-slice", Op::slice_by_index, hoistSlice},
          {"hoist-slice", Op::slice_by_size, hoistSlice},
          {"shrink-uniform-constant", anyOp, shrinkUniformConstant},
          {"free-channels", Op::reshape, freeChannels}};
}

bool economise(Function& function, PassContext& context) {
  return applyPatterns(function, economyPatterns(), context);
}

}  // namespace milane::passes
