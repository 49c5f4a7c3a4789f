#include "passes/analysis/scores.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"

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
      return llvm::any_of(op.operands(), [](const Operand& operand) {
        return operand.value()->constant() || operand.value()->producer(Op::cast);
      });
    default: return op.def() && op.def()->movesElements;
  }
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

}  // namespace milane::passes
