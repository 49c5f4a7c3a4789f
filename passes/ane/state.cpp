#include "passes/ane/state.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"

namespace milane::passes {

using namespace ir;

std::map<std::string, std::string> exposeStates(Function& function) {
  Block& body = function.body;
  const auto isPlainAccess = [&](const Operand& use) {
    const Operation& user = use.user();
    return user.parent() == &body && (user.is(Op::read_state) || user.is(Op::write_state));
  };
  NamePool names;
  llvm::DenseMap<const Value*, Value*> held;
  for (Value& input : body.params()) {
    names.claim(input.name);
    if (input.type.kind() == TypeKind::state && llvm::all_of(input.uses(), isPlainAccess)) {
      held[&input] = &input;
    }
  }
  for (const Operand& output : body.outputs()) names.claim(output.param);

  for (Operation& op : llvm::make_early_inc_range(body)) {
    if (!op.is(Op::read_state) && !op.is(Op::write_state)) continue;
    const auto state = held.find(op.operand("input"));
    if (state == held.end()) continue;
    if (op.is(Op::write_state)) {
      state->second = op.operand("data");
    } else {
      op.result()->replaceAllUsesWith(state->second);
    }
    body.remove(op);
  }

  std::map<std::string, std::string> nextValues;
  for (Value& input : body.params()) {
    Value* last = held.lookup(&input);
    if (!last) continue;
    input.type = input.type.tensor();
    if (last == &input) continue;
    nextValues[input.name] = body.addOutput(names.fresh(input.name + "_next"), last).param;
  }
  return nextValues;
}

}  // namespace milane::passes
