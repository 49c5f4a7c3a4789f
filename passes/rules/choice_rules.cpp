// What `compile` keeps off the ANE although no refusal is known. A new op stays off until its
// declaration says `trustedOnAne`.
#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "passes/ane/support.h"
#include "passes/rules/rule.h"
#include "target/speeds.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

/// fp16 with one constant scale.
bool hasPlainScale(const Operation& op) {
  const Value& scale = *op.operand("scale");
  return scale.dtype() == fp16 && scale.rank() == 0 &&
         llvm::all_of(op.operands(), [](const Operand& operand) {
           return (operand.param == "input") != (operand.value()->producer(Op::const_) != nullptr);
         });
}

bool onlyTurns(const Operation& op) { return op.is(Op::transpose) || op.is(Op::reshape); }

bool endsInDequantize(const Value& codes) {
  return llvm::all_of(codes.uses(), [](const Operand& use) {
    const Operation& user = use.user();
    return onlyTurns(user) ? endsInDequantize(*user.result())
                           : user.is(Op::dequantize) && hasPlainScale(user);
  });
}

/// `op` lies on a way from `quantize` to `dequantize` that no other op sees, so no port is int8.
bool carriesInt8Activations(const Operation& op) {
  const Operation* first = op.is(Op::dequantize) ? op.operand("input")->producer() : &op;
  while (first && onlyTurns(*first) && isInteger(first->result()->dtype()))
    first = first->operand("x")->producer();
  return first && first->is(Op::quantize) && hasPlainScale(*first) &&
         endsInDequantize(*first->result());
}

Answer isUntrusted(const Operation& op, const Context& context) {
  if (target::runsInt8(context.chip) && carriesInt8Activations(op)) return {};
  if (!op.def()->isTrustedOnAne) {
    return Problem{fmt::format("milane does not give '{}' to the ANE", op.name())};
  }
  const auto isPlain = [](const Value& value) {
    return value.type.isTensor() && (floats | boolean).contains(value.dtype());
  };
  const auto refusal = [](const Value& value) {
    return Problem{fmt::format("{} is {}, and milane gives the ANE only tensors of fp16 and bool",
                               nameOf(value), value.type)};
  };
  for (const Operand& operand : op.operands()) {
    const Value& value = *operand.value();
    if (op.def()->param(operand.param)->role == Role::data) {
      if (!isPlain(value)) return refusal(value);
    } else if (!isStoredConstant(value.producer())) {
      return Problem{fmt::format("{}: '{}' is not a stored constant", op.name(), operand.param)};
    }
  }
  for (const Value& result : op.results()) {
    if (!isPlain(result)) return refusal(result);
  }
  return {};
}

}  // namespace

Rules choiceRules() {
  return {
      {.code = "ane-left-to-cpu",
       .topic = Topic::choice,
       .severities = alwaysWarning,
       .meaning = "No refusal is known, but `compile` does not give this op or element type to the "
                  "ANE. `check` never reports it.",
       .condition = isUntrusted,
       .confidence = Confidence::unrecorded,
       .evidence = "`compile` keeps to ops on fp16 and bool that are recorded to give the right "
                   "numbers. `gather` and fused attention are among those that it passes over. So "
                   "are quantised activations, but for pairs of `quantize` and `dequantize` with "
                   "one fp16 scale, from h16."},
  };
}

}  // namespace milane::passes::rules
