#include "passes/fuse/layers.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/STLExtras.h>

namespace milane::passes {

bool hasKnownSettings(const Operation& op, std::string_view data) {
  return op.def() && !op.opset && llvm::all_of(op.operands(), [&](const Operand& operand) {
           const Value& value = *operand.value();
           const bool isFixedScalar =
               value.rank() == 0 && op.def()->param(operand.param)->isConstant;
           return value.constant() || operand.param == data ||
                  (isFloat(value.dtype()) && !isFixedScalar);
         });
}

bool isStored(const Value& value) {
  const Operation* op = value.producer();
  return value.constant() || (op && op->def() && op->def()->isCompressed);
}

Operation* knownProducer(const Value* value, Op kind) {
  Operation* op = value->producer(kind);
  return op && hasKnownSettings(*op) ? op : nullptr;
}

Operation* privateProducer(const Operation& user, const Value* value, Op kind) {
  Operation* op = knownProducer(value, kind);
  return op && !op->pin && value->hasOneUse() && op->parent() == user.parent() ? op : nullptr;
}

Value* rebuild(Rewriter& rewriter, const Operation& op,
               std::initializer_list<NamedArgument> changes) {
  std::vector<NamedArgument> arguments(changes);
  for (const Operand& operand : op.operands()) {
    if (std::ranges::count(changes, operand.param, &NamedArgument::param) > 0) continue;
    arguments.emplace_back(operand.param, operand.value());
  }
  return rewriter.createOp(op.kind(), arguments).result();
}

Shape undoing(Ints perm) {
  Shape inverse(perm.size());
  for (int64_t i = 0; i < rankOf(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

Shape asChannels(int64_t axis, int64_t rank) {
  Shape perm = iota(rank);
  perm.erase(perm.begin() + axis);
  perm.insert(perm.begin() + 1, axis);
  return perm;
}

}  // namespace milane::passes
