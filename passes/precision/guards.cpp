// A floor of 1e-10 under a logarithm says that its operand gets that small, which fp16 cannot. So
// the logarithm stays in fp32, with all that leads to it from where ordinary numbers become tiny.
//
// Under a division, such a guard is only raised to fp16's least number, unless the divisor comes
// straight from an fp32 input. Anywhere else it has passed through fp16, and is 0 or no smaller.
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/half.h"
#include "passes/ane/support.h"
#include "passes/precision/precision.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// `value`, before any moves and conversions, and with `passesRoots` square roots.
const Value* sourceOf(const Value* value, bool passesRoots) {
  for (const Operation* op = value->producer(); op && op->def() && op->operand("x");
       op = value->producer()) {
    if (!op->def()->movesElements && !op->is(Op::cast) && !(passesRoots && op->is(Op::sqrt))) break;
    value = op->operand("x");
  }
  return value;
}

/// The constant that `op` adds or takes as a floor.
const Operand* guardOf(const Operation* op) {
  if (!op ||
      !(op->is(Op::add) || op->is(Op::maximum) || op->is(Op::clip) || op->is(Op::threshold))) {
    return nullptr;
  }
  for (const Operand& operand : op->operands()) {
    if (operand.param != "beta" && uniformValue(*operand.value()).value_or(0) > 0) return &operand;
  }
  return nullptr;
}

/// It makes tiny results of ordinary operands. A sum of exponentials is at least its largest term.
bool makesTiny(const Operation& op, bool isSummed) {
  if (op.is(Op::mul)) return op.operand("x") == op.operand("y");
  if (op.is(Op::exp) || op.is(Op::softmax)) return !isSummed;
  return op.is(Op::square) || op.is(Op::pow) || op.is(Op::sigmoid) || op.is(Op::softplus) ||
         op.is(Op::reduce_sum_square) || op.is(Op::reduce_l2_norm);
}

/// Tiny operands give tiny results.
bool passesTiny(const Operation& op) {
  constexpr Op others[] = {Op::add,        Op::mul,         Op::real_div,   Op::maximum,
                           Op::minimum,    Op::clip,        Op::threshold,  Op::cast,
                           Op::abs,        Op::relu,        Op::sqrt,       Op::pad,
                           Op::reduce_sum, Op::reduce_mean, Op::reduce_max, Op::reduce_l1_norm};
  return op.def()->movesElements || llvm::is_contained(others, op.kind());
}

/// How far back from a logarithm or a division `pinSources` has come, and what it looks for.
struct Search {
  const char* reason;
  /// An op for which `makesTiny` holds, and an fp32 input.
  bool takesOps, takesInputs;
  int depth = 10;
  /// A sum lies behind, and a product such as a bank of mel filters.
  bool isSummed = false, isMixed = false;
};

/// Pins the ops from where `value` may become tiny. Returns whether there is such a place.
bool pinSources(const Value& value, Search search) {
  Operation* op = value.producer();
  if (!op) return search.takesInputs && value.dtype() == fp32;
  if (--search.depth < 0 || !op->def() || isStoredConstant(op) || !isFloat(value.dtype()))
    return false;
  const bool mixes = op->def()->sums != Sums::none;
  const bool passes =
      mixes ? search.takesOps && !search.isMixed : passesTiny(*op) || makesTiny(*op, true);
  bool isFound = search.takesOps && makesTiny(*op, search.isSummed || search.isMixed);
  search.takesOps &= !isFound;
  search.takesInputs &= !mixes;
  search.isSummed |= op->is(Op::reduce_sum) || op->is(Op::reduce_mean) || op->is(Op::add);
  search.isMixed |= mixes;
  for (const Operand& operand : op->operands())
    isFound |= passes && pinSources(*operand.value(), search);
  if (isFound) pin(*op, search.reason);
  return isFound;
}

void pinLogarithm(Operation& op) {
  constexpr const char* reason = "it leads to the logarithm of what may be too small for fp16";
  const Value* epsilonValue = op.operand("epsilon");
  const double epsilon = epsilonValue ? uniformValue(*epsilonValue).value_or(0) : 0;
  Operation* source = sourceOf(op.operand("x"), false)->producer();
  const Operand* guard = guardOf(source);
  if (epsilon + (guard ? *uniformValue(*guard->value()) : 0) >= smallestNormalHalf) return;
  // Each type's least number is the default, and no sign of tiny operands.
  const bool isGuarded = guard || epsilon > (op.result()->dtype() == fp16 ? smallestHalf : 1e-37);
  if (!pinSources(*op.operand("x"), {reason, true, isGuarded}) && !isGuarded) return;
  pin(op, reason);
  for (Operation* between = op.operand("x")->producer(); guard;
       between = between->operand("x")->producer()) {
    pin(*between, reason);
    if (between == source) break;
  }
}

void pinDivision(Operation& op, const Value& divisor) {
  constexpr const char* reason = "it leads to a division by what may be too small for fp16";
  const Operand* guard = guardOf(sourceOf(&divisor, true)->producer());
  if (!guard || !isSmallGuard(*guard)) return;
  const Tensor& given = *guard->value()->constant();
  if (given.to(fp16).to(fp32) == given || !pinSources(divisor, {reason, false, true})) return;
  pin(op, reason);
  if (op.is(Op::real_div)) return;
  for (Operand& use : op.result()->uses()) pin(use.user(), reason);
}

}  // namespace

bool isSmallGuard(const Operand& operand) {
  const Operation& op = operand.user();
  const Tensor* tensor = operand.value()->constant();
  constexpr Op users[] = {Op::add,     Op::sub,        Op::maximum,      Op::minimum,
                          Op::select,  Op::clip,       Op::less,         Op::threshold,
                          Op::greater, Op::less_equal, Op::greater_equal};
  if (!tensor || tensor->dtype() != fp32 || !llvm::is_contained(users, op.kind())) return false;
  const double size = std::abs(uniformValue(*operand.value()).value_or(0));
  return size > 0 && size < 0x1p-16;
}

void pinGuards(Function& function, const PassContext& context) {
  for (Operation& op : function.body) {
    if (op.is(Op::log)) pinLogarithm(op);
    if (context.avoidsCpu) continue;
    if (op.is(Op::real_div)) pinDivision(op, *op.operand("y"));
    if (op.is(Op::inverse) || op.is(Op::rsqrt)) pinDivision(op, *op.operand("x"));
  }
}

}  // namespace milane::passes
