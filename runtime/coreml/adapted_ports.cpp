// A port that is          becomes
//   a tensor_buffer         its tensor, since Core ML chooses the layout
//   bool, int8 or uint8     fp16, with a cast (arrays of int8 need macOS 26)
//   int16 or uint16         int32, with a cast
//   a scalar                of shape [1], with a reshape
//   an unread input         nothing
//   an output and an input  two features, with two names
#include "runtime/coreml/adapted_ports.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/ports.h"
#include "passes/pass_manager.h"

namespace milane::coreml {
namespace {

using ir::Op;
using ir::Operand;
using ir::Operation;
using ir::TypeKind;
using ir::Value;

ir::Type featureTypeFor(const ir::Type& port) {
  constexpr ir::DTypeSet heldByHalf{boolean, DType::int8, DType::uint8};
  constexpr ir::DTypeSet heldByInt{DType::int16, DType::uint16};
  const DType dtype = heldByHalf.contains(port.dtype)  ? fp16
                      : heldByInt.contains(port.dtype) ? int32
                                                       : port.dtype;
  return {dtype, port.shape.empty() ? Shape{1} : port.shape};
}

void replaceBuffers(ir::Block& body) {
  const auto toTensor = [](Value& value) {
    if (value.type.kind() == TypeKind::buffer) value.type = value.type.tensor();
  };
  llvm::for_each(body.params(), toTensor);
  for (Operation& op : llvm::make_early_inc_range(body)) {
    llvm::for_each(op.results(), toTensor);
    if (!op.isAmong({Op::tensor_buffer_to_tensor, Op::tensor_to_tensor_buffer})) continue;
    op.result()->replaceAllUsesWith(op.operand("input"));
    body.remove(op);
  }
  for (Operation& op : llvm::make_early_inc_range(body)) {
    if (op.is(Op::const_) && op.result()->isUnused()) body.remove(op);
  }
}

/// Gives `value` the type `type`. Its users get the old one back, through ops before `position`.
void retypeForCoreMl(Value& value, const ir::Type& type, ir::Opset opset, Operation& position) {
  const auto uses = llvm::to_vector(llvm::make_pointer_range(value.uses()));
  const ir::Type declared = std::exchange(value.type, type);
  ir::OpBuilder builder(opset, position);
  builder.location = value.location;
  Value* restored = builder.cast(builder.reshape(&value, declared.shape), declared.dtype);
  for (Operand* use : uses) use->set(restored);
}

void adaptScalarState(Value& state, ir::Opset opset) {
  const ir::Type held(state.dtype(), {1});
  state.type = ir::Type::state(held);
  for (const Operand& use : state.uses()) {
    Operation& user = use.user();
    ir::OpBuilder builder(opset, user);
    for (Operand& written : user.operands()) {
      if (&written != &use) written.set(builder.reshape(written.value(), held.shape));
    }
    for (Value& read : user.results())
      retypeForCoreMl(read, held, opset, user.parent()->next(user));
  }
}

void adaptInputs(ir::Function& function) {
  ir::Block& body = function.body;
  for (Value* input : llvm::to_vector(llvm::make_pointer_range(body.params()))) {
    if (input->type.kind() == TypeKind::state) {
      if (input->rank() == 0) adaptScalarState(*input, function.opset);
    } else if (input->isUnused()) {
      body.removeParam(*input);
    } else if (input->type.isTensor()) {
      retypeForCoreMl(*input, featureTypeFor(input->type), function.opset, body.front());
    }
  }
}

PortChanges adaptFunction(ir::Function& function) {
  ir::Block& body = function.body;
  const std::vector<Port> inputs = ir::inputPorts(function);
  const std::vector<Port> outputs = ir::outputPorts(function);
  ir::NamePool names;
  for (const Port& port : llvm::concat<const Port>(inputs, outputs)) names.claim(port.name);
  replaceBuffers(body);
  adaptInputs(function);

  PortChanges changes;
  ir::OpBuilder builder(function.opset, body.terminator());
  for (const Port& port : outputs) {
    Value* value = body.terminator().operand(port.name);
    const ir::Type type = featureTypeFor(value->type);
    builder.location = value->location;
    value = builder.reshape(builder.cast(value, type.dtype), type.shape);
    std::string name = port.name;
    if (std::ranges::count(inputs, name, &Port::name) != 0)
      name = changes.renamedOutputs[port.name] = names.fresh(fmt::format("{}_output", port.name));
    while (body.terminator().operand(port.name)) body.terminator().removeOperand(port.name);
    body.addOutput(name, value);
  }
  // Only the specification of iOS 18 allows a model with no input.
  if (body.paramCount() == 0 && function.opset < ir::Opset::ios18)
    changes.placeholder = body.addParam(names.fresh("placeholder"), {fp16, {1}})->name;
  return changes;
}

}  // namespace

AdaptedProgram adaptPorts(const Program& program) {
  std::unique_ptr<ir::Module> module = passes::workingCopy(program);
  // A step is no longer the model that it was cut from, and must not get its description.
  std::string defaultFunction = std::move(module->origin.defaultFunction);
  module->origin = {};
  module->origin.defaultFunction = std::move(defaultFunction);
  std::map<std::string, PortChanges> changes;
  for (const auto& function : module->functions) changes[function->name] = adaptFunction(*function);
  passes::finish(*module);
  return {Program(std::move(module)), std::move(changes)};
}

}  // namespace milane::coreml
