#include "passes/analysis/scores.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "ir/tensor/half.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

bool carriesScores(const Operation& op) {
  switch (op.kind()) {
    case Op::add:
    case Op::sub:
    case Op::maximum:
    case Op::minimum:
    case Op::reduce_max:
    case Op::select:
    case Op::less:
    case Op::cast: return true;
    case Op::mul:
      // Before a tiny or a huge factor, how low a value is says nothing of whether it is masked.
      return llvm::any_of(op.operands(), [](const Operand& operand) {
        const double factor = std::abs(uniformValue(*operand.value()).value_or(1));
        return operand.value()->constant() && factor >= 0x1p-8 &&
               (factor <= 0x1p8 || std::isinf(factor));
      });
    default: return op.def() && op.def()->movesElements;
  }
}

bool moves(const Operation& op) {
  return op.isAmong({Op::tensor_buffer_to_tensor, Op::tensor_to_tensor_buffer}) ||
         (op.def() && op.def()->movesElements);
}

/// `legalise` makes this test of a mask, whose softmax may be in a later step.
bool isTestedForLowness(const Value& value) {
  return llvm::any_of(value.uses(), [](const Operand& use) {
    const Operation& user = use.user();
    if (user.is(Op::less)) return uniformValue(*user.operand("y")) == -largestHalf;
    return moves(user) && isTestedForLowness(*user.result());
  });
}

}  // namespace

ValueSet scoresOf(const Block& body) {
  ValueSet scores;
  const auto endsInSoftmax = [&](const Operand& use) {
    const Operation& user = use.user();
    if (user.is(Op::softmax) || use.param == "attn_mask") return true;
    return !user.isTerminator() && carriesScores(user) &&
           llvm::all_of(user.results(), [&](const Value& v) { return scores.contains(&v); });
  };
  const auto visit = [&](const Value& value) {
    if (!value.isUnused() && llvm::all_of(value.uses(), endsInSoftmax)) scores.insert(&value);
  };
  for (auto op = body.end(); op != body.begin();) {
    if (!(--op)->is(Op::const_)) llvm::for_each(op->results(), visit);
  }
  llvm::for_each(body.params(), visit);
  return scores;
}

bool ignoresRowOffsets(const Value& value) {
  if (!value.hasOneUse() || value.rank() == 0) return false;
  const Operand& use = value.uses().front();
  const Operation& user = use.user();
  if (!user.def() || user.resultCount() != 1 || user.result()->rank() == 0 ||
      user.result()->shape().back() != value.shape().back()) {
    return false;
  }
  if (user.is(Op::softmax)) {
    const double axis =
        user.operand("axis") ? uniformValue(*user.operand("axis")).value_or(-2) : -1;
    return axis == -1 || axis == static_cast<double>(value.rank() - 1);
  }
  bool passes = user.is(Op::add) || user.is(Op::sub) || user.is(Op::cast) || regrouped(&user);
  if (user.is(Op::mul) || (user.is(Op::real_div) && use.param == "x")) {
    passes = uniformValue(*user.operand(use.param == "x" ? "y" : "x")).has_value();
  } else if (user.is(Op::select)) {
    const Shape& choices = user.operand("cond")->shape();
    passes = choices.empty() || choices.back() == 1 ||
             uniformValue(*user.operand(use.param == "a" ? "b" : "a")).value_or(0) <= maskedScore;
  }
  return passes && isFloat(user.result()->dtype()) && ignoresRowOffsets(*user.result());
}

std::vector<std::string> copiesGivenOf(const Value& value) {
  std::vector<std::string> names;
  ValueSet seen;
  for (std::vector pending{&value}; !pending.empty();) {
    const Value* copy = pending.back();
    pending.pop_back();
    for (const Operand& use : copy->uses()) {
      if (use.user().isTerminator()) names.push_back(use.param);
      if (!moves(use.user())) continue;
      for (const Value& result : use.user().results()) {
        if (seen.insert(&result).second) pending.push_back(&result);
      }
    }
  }
  return names;
}

bool isMask(const Value& value, const Block& body) {
  return isTestedForLowness(value) || scoresOf(body).contains(&value);
}

}  // namespace milane::passes
