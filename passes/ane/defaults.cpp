#include "passes/ane/defaults.h"

#include "ir/eval/known_values.h"
#include "ir/op_builder.h"
#include "passes/ane/support.h"

namespace milane::passes {

bool spellOutDefaults(Function& function, PassContext& context) {
  OpBuilder builder(function.opset, function.body.terminator());
  bool hasChanged = false;
  for (Operation& op : function.body) {
    if (!suitsAneInHalf(op, context.target)) continue;
    builder.moveBefore(op);
    for (const Param& param : op.def()->params) {
      if (!param.hasDefault() || op.operand(param.name)) continue;
      Tensor value = StaticCall(op).tensor(param.name);
      op.setOperand(param.name, builder.constant(std::move(value)));
      hasChanged = true;
    }
  }
  return hasChanged;
}

}  // namespace milane::passes
