#include "passes/verify/wide.h"

#include "ir/clone.h"
#include "ir/op_builder.h"
#include "ir/tensor/elements.h"

namespace milane::passes {
namespace {

using namespace ir;

void widen(Value& value) {
  if (value.dtype() == fp16) value.type.dtype = fp32;
}

void widen(Operation& op, Opset opset) {
  for (Value& result : op.results()) widen(result);
  for (Block& block : op.blocks()) {
    for (Value& param : block.params()) widen(param);
  }
  const Tensor* value = op.is(Op::const_) ? op.result()->constant() : nullptr;
  if (value && value->dtype() == fp16) op.attributes = {{"val", Literal::of(value->to(fp32))}};
  const Value* dtype = op.operand("dtype");
  if (dtype && dtype->constant() && *dtype->constant() == stringTensor("fp16")) {
    op.setOperand("dtype", OpBuilder(opset, op).constant(stringTensor("fp32")));
  }
}

}  // namespace

std::unique_ptr<Module> widened(const Module& module) {
  std::unique_ptr<Module> wide = clone(module);
  for (const auto& function : wide->functions) {
    for (Value& input : function->body.params()) widen(input);
    function->body.walk([&](Operation& op) { widen(op, function->opset); });
  }
  return wide;
}

}  // namespace milane::passes
