// What `compile` keeps off the ANE although no refusal is known. A new op stays off until its
// declaration says `trustedOnAne`.
#include "ir/schema/op_def.h"
#include "passes/ane/support.h"
#include "passes/rules/rule.h"

namespace milane::passes::rules {
namespace {

using namespace ir;

Answer isUntrusted(const Operation& op, const Context&) {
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
                   "numbers. Quantised activations, `gather` and fused attention are among those "
                   "that it passes over."},
  };
}

}  // namespace milane::passes::rules
