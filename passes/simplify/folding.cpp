// Constant folding, with the interpreter's own kernels: a folded value has exactly the bits that a
// run would give it.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallPtrSet.h>

#include "ir/eval/exact_integers.h"
#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

bool isFoldable(const Operation& op) {
  if (op.hasEffects() || op.blockCount() > 0 || op.def()->isCompressed) return false;
  return llvm::all_of(op.operands(), [](const Operand& each) { return each.value()->constant(); });
}

/// `value` is only scaled, turned, and added to a constant as large as itself, as a merged LoRA is
/// to its weight. So the sum takes that constant's place.
bool joinsWeight(const Value& value, int depth = 4) {
  if (!value.hasOneUse() || depth == 0) return false;
  const Operand& use = value.uses().front();
  const Operation& user = use.user();
  const Value* other = user.operand(use.param == "x" ? "y" : "x");
  if (user.is(Op::add) || user.is(Op::sub))
    return other->constant() && other->shape() == value.shape();
  const bool passes = user.is(Op::transpose) || user.is(Op::reshape) || user.is(Op::cast) ||
                      (user.is(Op::mul) && other->constant());
  return passes && joinsWeight(*user.result(), depth - 1);
}

/// Beyond `folded-elements`, a result is no larger than its operands, so that a `fill` or a
/// broadcast is not written out. And all results together have a budget.
bool isWithinBudget(const Operation& op, const Types& results, Rewriter& rewriter) {
  constexpr int64_t trifle = 16;  // Sizes and axes, which take less room than the op's own text.
  int64_t consumed = 0;
  int64_t freed = 0;
  llvm::SmallPtrSet<const Value*, 4> seen;
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (!value.constant() || !seen.insert(&value).second) continue;
    consumed += value.constant()->size();
    const auto isHere = [&](const Operand& use) { return &use.user() == &op; };
    if (llvm::all_of(value.uses(), isHere)) freed += value.constant()->size();
  }
  int64_t produced = 0;
  for (const Type& type : results) produced += std::max<int64_t>(elementCount(type.shape), 0);
  if (produced <= std::min(trifle, rewriter.settings().foldedElements)) return true;
  const bool isModest = produced <= std::max(consumed, rewriter.settings().foldedElements) ||
                        (op.def()->work && joinsWeight(*op.result()));
  return isModest && rewriter.reserve(produced - freed);
}

/// What a kernel only moves or converts of a weight is computed when it is written.
class DeferredValues : public KnownValues {
 public:
  std::optional<Datum> datumOf(const Value& value) override {
    return value.constant() ? defer(*value.constant()) : KnownValues::datumOf(value);
  }
};

/// op(constants...) -> constants.
bool fold(Operation& op, Rewriter& rewriter) {
  if (!isFoldable(op)) return false;
  if (!llvm::all_of(op.results(), [](const Value& v) { return v.type.isTensor(); })) return false;
  Data results;
  try {
    DeferredValues values;
    Call call(op, values);
    if (!isWithinBudget(op, call.infer(), rewriter)) return false;
    const bool isExact = rewriter.context().integers == Integers::exact;
    results = isExact ? evaluateExactly(call) : call.evaluate();
  } catch (const Error&) {
    return false;  // It may be on a path that never runs. If it does run, it fails there.
  } catch (const NotKnown&) {
    return false;
  }
  if (results.size() != op.resultCount()) return false;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!compatible(Type::of(std::get<Tensor>(results[i])), op.result(i)->type)) return false;
  }
  Values constants;
  for (Datum& result : results) {
    constants.push_back(rewriter.constant(std::get<Tensor>(std::move(result))));
  }
  return rewriter.replace(op, constants);
}

/// identity(x) -> x. If an output needs it for its name, `settleNames` puts it back.
bool dropIdentity(Operation& op, Rewriter& rewriter) {
  return rewriter.replace(op, op.operand("x"));
}

}  // namespace

std::span<const Pattern> foldingPatterns() {
  static constexpr Pattern patterns[] = {
      {"drop-identity", Op::identity, dropIdentity},
      {"fold", anyOp, fold},
  };
  return patterns;
}

}  // namespace milane::passes
