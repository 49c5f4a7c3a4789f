#include "ir/clone.h"

namespace milane::ir {
namespace {

void copyOperands(const Operation& from, Operation& to, const ValueMap& map) {
  for (const Operand& operand : from.operands()) {
    Value* mapped = map.lookup(operand.value());
    Operand& copy = to.addOperand(operand.param, mapped ? mapped : operand.value());
    copy.location = operand.location;
    copy.asAttribute = operand.asAttribute;
  }
}

void copyBlock(const Block& from, Block& to, ValueMap& map) {
  for (const Value& param : from.params()) {
    map[&param] = to.addParam(param.name, param.type, param.location);
  }
  for (const Operation& op : from) to.append(clone(op, map));
  copyOperands(from.terminator(), to.terminator(), map);
  to.terminator().location = from.terminator().location;
}

}  // namespace

std::unique_ptr<Operation> clone(const Operation& op, ValueMap& map) {
  auto copy = std::make_unique<Operation>(op.name(), op.def(), op.location);
  copy->attributes = op.attributes;
  copy->opset = op.opset;
  copy->isInline = op.isInline;
  copy->pin = op.pin;
  copyOperands(op, *copy, map);
  for (const Block& block : op.blocks()) copyBlock(block, copy->addBlock(), map);
  for (const Value& result : op.results()) {
    map[&result] = copy->addResult(result.name, result.type, result.location);
  }
  return copy;
}

std::unique_ptr<Module> clone(const Module& module, const Function* only) {
  if (module.joined && only == &module.joined->function()) return clone(*module.joined);
  auto copy = std::make_unique<Module>();
  copy->version = module.version;
  copy->attributes = module.attributes;
  copy->location = module.location;
  copy->origin = module.origin;
  copy->isVerified = module.isVerified;
  const auto add = [&](const Function& function) {
    Function& added = copy->addFunction(function.name, function.opset, function.location);
    added.attributes = function.attributes;
    ValueMap map;
    copyBlock(function.body, added.body, map);
  };
  if (only) {
    add(*only);
  } else {
    for (const auto& function : module.functions) add(*function);
  }
  return copy;
}

}  // namespace milane::ir
