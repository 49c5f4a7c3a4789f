#include "passes/layout/flexible_op.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

namespace milane::passes {

FlexibleOp::FlexibleOp(Operation& op, Values operands) : op(op), tensors(std::move(operands)) {
  for (Value& result : op.results()) tensors.push_back(&result);
  for (const Value* tensor : tensors) placement.forms.push_back(plainForm(tensor->shape()));
}

Values FlexibleOp::rebuildWith(OpBuilder& builder, std::vector<NamedArgument> changed) const {
  const auto given = std::ssize(changed);
  for (const Operand& operand : op.operands()) {
    const bool isChanged = std::any_of(changed.begin(), changed.begin() + given,
                                       [&](const auto& a) { return a.param == operand.param; });
    if (!isChanged) changed.emplace_back(operand.param, operand.value());
  }
  Operation& copy = builder.createOp(op.kind(), changed);
  copy.attributes = op.attributes;
  return Values(llvm::make_pointer_range(copy.results()));
}

bool hasForm(const Value& value) {
  return value.type.isTensor() && value.rank() <= 8 && elementCount(value.shape()) > 0;
}

}  // namespace milane::passes
