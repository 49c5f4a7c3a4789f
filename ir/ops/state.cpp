// Tensors that last from one run to the next, such as a KV cache.
#include "ir/schema/call.h"
#include "ir/schema/op_table.h"

namespace milane::ir {
namespace {

Tensor& cellOf(const Call& call) { return *std::get<State>(call.datum("input")).cell; }

Types inferWrite(const Call& call) {
  if (!compatible(call.type("data"), call.type("input").tensor())) {
    call.fail("data", Code::argumentType, "the state holds {}, but 'data' is {}",
              call.type("input").tensor(), call.type("data"));
  }
  return {};
}

Data evaluateWrite(const Call& call) {
  cellOf(call) = call.tensor("data");
  return {};
}

Param state() { return input("input", numbersAndBool | smallIntegers).ofKind(TypeKind::state); }

}  // namespace

void declareStateOps(OpTable& ops) {
  ops.declare(Op::read_state, "The tensor that the state `input` holds now.", Opset::ios18)
      .param(state())
      .infer([](const Call& call) { return call.type("input").tensor(); })
      .evaluate([](const Call& call) { return cellOf(call); })
      .effect(Effect::readsState);

  ops.declare(Op::write_state, "Makes the state `input` hold `data`. It has no result.",
              Opset::ios18)
      .param(state())
      .param(input("data", numbersAndBool | smallIntegers))
      .infer(0, inferWrite)
      .evaluate(evaluateWrite)
      .effect(Effect::writesState);
}

}  // namespace milane::ir
