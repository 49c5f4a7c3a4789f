// Ops that make a tensor out of constants.
#include "ir/operation.h"
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"

namespace milane::ir {
namespace {

Type inferConst(const Call& call) {
  const Literal* literal = call.op().literal();
  if (!literal) call.fail({}, Code::missingArgument, "the attribute 'val' is missing");
  if (!literal->type.isTensor()) {
    call.fail({}, Code::argumentType, "'val' must be a tensor, but is {}", literal->type);
  }
  return literal->tensor ? Type::of(*literal->tensor) : literal->type;
}

Tensor evaluateConst(const Call& call) {
  const std::optional<Tensor>& tensor = call.op().literal()->tensor;
  if (!tensor) throw NotKnown{};
  return *tensor;
}

}  // namespace

void declareConstants(OpTable& ops) {
  ops.declare(Op::const_, "The value of its `val` attribute.")
      .infer(inferConst)
      .evaluate(evaluateConst);
}

}  // namespace milane::ir
