#include "ir/op_builder.h"

#include "ir/eval/known_values.h"
#include "ir/schema/op_table.h"
#include "ir/schema/signature.h"

namespace milane::ir {
namespace {

Types inferResults(const Operation& op) {
  StaticCall call(op);
  checkSignature(call);
  try {
    return call.infer();
  } catch (const NotKnown&) {
    fail(op.location, Code::notConstant,
         "{}: the result's type depends on an argument whose value is not known yet", op.name());
  }
}

[[noreturn]] void failUnknownOp(std::string_view name, Opset opset, const Location& location) {
  Diagnostic error = makeError(location, Code::unknownOp, "{} has no op '{}'", nameOf(opset), name);
  error.fix = didYouMean(name, OpTable::names());
  fail(std::move(error));
}

}  // namespace

const OpDef& opDefNamed(std::string_view name, Opset opset, const Location& location) {
  const OpDef* def = OpTable::get().find(opNamed(name), opset);
  if (!def) failUnknownOp(name, opset, location);
  return *def;
}

void OpBuilder::moveBefore(Operation& position) {
  position_ = &position;
  location = position.location;
}

Operation& OpBuilder::createOp(Op kind, std::span<const NamedArgument> arguments) {
  const OpDef* def = OpTable::get().find(kind, opset_);
  if (!def) failUnknownOp(toString(kind), opset_, location);
  auto op = std::make_unique<Operation>(std::string(def->name), def, location);

  std::vector<std::unique_ptr<Operation>> constants;
  const auto hold = [&](Tensor tensor) {
    Literal literal = Literal::of(std::move(tensor));
    literal.location = location;
    return constants.emplace_back(Operation::makeConstant(std::move(literal)))->result();
  };
  // Settings take their types from the other arguments, so they are filled in last.
  llvm::SmallVector<std::pair<Operand*, const Setting*>> settings;
  for (const auto& [param, given] : arguments) {
    Value* value = nullptr;
    if (const auto* tensor = std::get_if<Tensor>(&given)) value = hold(*tensor);
    if (const auto* existing = std::get_if<Value*>(&given)) value = *existing;
    const auto* setting = std::get_if<Setting>(&given);
    if (!value && !setting) continue;
    Operand& operand = op->addOperand(std::string(param), value);
    if (setting) settings.emplace_back(&operand, setting);
  }
  for (const auto& [operand, setting] : settings) {
    const Param* param = def->param(operand->param);
    operand->set(hold(param ? typedSetting(*setting, *param, *op) : Tensor()));
  }
  for (Operand& operand : op->operands()) {
    operand.asAttribute = def->takesAttributes && operand.value()->producer(Op::const_);
  }

  for (Type& type : inferResults(*op)) op->addResult({}, std::move(type), location);
  for (auto& constant : constants) insert(std::move(constant));
  return insert(std::move(op));
}

Value* OpBuilder::constant(Tensor value, std::string name) {
  Literal literal = Literal::of(std::move(value));
  literal.location = location;
  return insert(Operation::makeConstant(std::move(literal), std::move(name))).result();
}

Value* OpBuilder::cast(Value* x, DType dtype) {
  return x->dtype() == dtype ? x : create(Op::cast, {{"x", x}, {"dtype", toString(dtype)}});
}

Value* OpBuilder::reshape(Value* x, const Shape& shape) {
  if (x->shape() == shape) return x;
  if (!shape.empty()) return create(Op::reshape, {{"x", x}, {"shape", shape}});
  return create(Op::squeeze, {{"x", x}, {"axes", iota(x->rank())}});
}

Value* OpBuilder::transpose(Value* x, const Shape& perm) {
  return perm == iota(x->rank()) ? x : create(Op::transpose, {{"x", x}, {"perm", perm}});
}

Operation& OpBuilder::insert(std::unique_ptr<Operation> op) {
  Operation& placed = position_->parent()->insert(*position_, std::move(op));
  inserted(placed);
  return placed;
}

}  // namespace milane::ir
