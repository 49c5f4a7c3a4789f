#include "passes/ane/state.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "ir/op_builder.h"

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

void restoreState(Function& function, std::string_view input, std::string_view next) {
  Block& body = function.body;
  Value* state = &*llvm::find_if(body.params(), [&](Value& each) { return each.name == input; });
  Value* last = body.terminator().operand(next);
  body.terminator().removeOperand(next);

  // Apple's compiler is known to take an update that is written at once, and then read back.
  Values updates;
  Value* base = last;
  for (; base->producer(Op::slice_update); base = base->producer()->operand("x"))
    updates.insert(updates.begin(), base);
  if (base != state) updates.clear();

  state->type = Type::state(state->type);
  OpBuilder builder(function.opset, body.front());
  const auto readInPlaceOf = [&](Value* value, const Operation* write) {
    Value* read = builder.create(Op::read_state, {{"input", state}});
    for (Operand& use : llvm::make_early_inc_range(value->uses())) {
      if (&use.user() != write && &use.user() != read->producer()) use.set(read);
    }
  };
  const auto write = [&](Value* value) {
    const NamedArgument arguments[] = {{"input", state}, {"data", value}};
    return &builder.createOp(Op::write_state, arguments);
  };
  readInPlaceOf(state, nullptr);
  for (Value* update : updates) {
    builder.moveBefore(body.next(*update->producer()));
    const bool isRead = !update->isUnused();
    const Operation* written = write(update);
    if (isRead) readInPlaceOf(update, written);
  }
  if (!updates.empty() || last == state) return;
  builder.moveBefore(body.terminator());
  write(last);
}

}  // namespace milane::passes
