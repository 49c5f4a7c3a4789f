#include "passes/ane/defaults.h"

#include <algorithm>

#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "passes/ane/support.h"

namespace milane::passes {
namespace {

bool spellOutDefaultsOf(Operation& op, Opset opset) {
  OpBuilder builder(opset, op);
  builder.location = op.location;
  bool hasChanged = false;
  for (const Param& param : op.def()->params) {
    if (!param.hasDefault() || op.operand(param.name)) continue;
    Tensor value = StaticCall(op).tensor(param.name);
    op.setOperand(param.name, builder.constant(std::move(value)));
    hasChanged = true;
  }
  return hasChanged;
}

}  // namespace

bool spellOutDefaults(Function& function, PassContext& context) {
  bool hasChanged = false;
  for (Operation& op : function.body) {
    const auto isLeftOut = [&](const Param& param) {
      return param.hasDefault() && !op.operand(param.name);
    };
    if (op.is(Op::const_) || !op.def() || std::ranges::none_of(op.def()->params, isLeftOut))
      continue;
    if (suitsAneInHalf(op, context.target)) hasChanged |= spellOutDefaultsOf(op, function.opset);
  }
  return hasChanged;
}

void spellOutAllDefaults(Function& function) {
  function.body.walk([&](Operation& op) {
    if (op.def() && !op.def()->takesAttributes) spellOutDefaultsOf(op, function.opset);
  });
}

}  // namespace milane::passes
