#include "ir/operation.h"

#include <algorithm>
#include <utility>

#include "ir/schema/op_table.h"

namespace milane::ir {

Operand::Operand(Operation& user, std::string param, Value* value)
    : param(std::move(param)), user_(&user) {
  set(value);
}

void Operand::set(Value* value) {
  if (value_) value_->uses().remove(*this);
  value_ = value;
  if (value_) value_->uses().push_back(*this);
}

Operation* Value::producer(Op kind) const {
  return producer_ && producer_->is(kind) ? producer_ : nullptr;
}

const Tensor* Value::constant() const {
  const Literal* literal = producer_ ? producer_->literal() : nullptr;
  return literal && literal->tensor ? &*literal->tensor : nullptr;
}

void Value::replaceAllUsesWith(Value* other) {
  if (other == this) return;
  while (!uses_.empty()) uses_.front().set(other);
}

Operation::Operation(const std::string& name, Opset definedIn, Location location)
    : Operation(name, OpTable::get().find(opNamed(name), definedIn), std::move(location)) {}

Operation::Operation(std::string name, const OpDef* def, Location location)
    : location(std::move(location)),
      name_(std::move(name)),
      def_(def),
      kind_(def ? def->kind : Op::opaque) {}

Operation::~Operation() = default;

std::unique_ptr<Operation> Operation::makeConstant(Literal literal, std::string name) {
  static const OpDef* const def = OpTable::get().find(Op::const_, Opset::ios15);
  auto op = std::make_unique<Operation>("const", def, literal.location);
  op->isInline = name.empty();
  op->addResult(std::move(name), literal.type, literal.location);
  op->attributes.push_back({"val", std::move(literal)});
  return op;
}

const Literal* Operation::literal() const {
  return is(Op::const_) ? findAttribute(attributes, "val") : nullptr;
}

bool Operation::hasEffects() const {
  if (!def_ || def_->effect != Effect::none) return true;
  return std::ranges::any_of(blocks_, [](const auto& block) {
    return std::any_of(block->begin(), block->end(), std::mem_fn(&Operation::hasEffects));
  });
}

bool Operation::isTerminator() const { return parent_ && &parent_->terminator() == this; }

Value* Operation::operand(std::string_view param) const {
  // A pass may ask this of a long concat once for each of its parts.
  constexpr std::size_t many = 32;
  if (operands_.size() > many && def_ && !def_->param(param)) return nullptr;
  for (const Operand& operand : operands()) {
    if (isSameName(operand.param, param)) return operand.value();
  }
  return nullptr;
}

Values Operation::operandList(std::string_view param) const {
  Values values;
  for (const Operand& operand : operands()) {
    if (isSameName(operand.param, param)) values.push_back(operand.value());
  }
  return values;
}

Operand& Operation::addOperand(std::string param, Value* value) {
  return *operands_.emplace_back(std::make_unique<Operand>(*this, std::move(param), value));
}

void Operation::setOperand(std::string_view param, Value* value) {
  for (Operand& operand : operands()) {
    if (isSameName(operand.param, param)) return operand.set(value);
  }
  addOperand(std::string(param), value);
}

void Operation::removeOperand(std::string_view param) {
  const auto matches = [&](const auto& operand) { return operand->param == param; };
  operands_.erase(std::remove_if(operands_.begin(), operands_.end(), matches), operands_.end());
}

Value* Operation::addResult(std::string name, Type type, Location location) {
  results_.push_back(
      std::make_unique<Value>(this, std::move(name), std::move(type), std::move(location)));
  return results_.back().get();
}

Block& Operation::addBlock() { return *blocks_.emplace_back(std::make_unique<Block>(this)); }

Block::Block(Operation* parent) : parent_(parent), terminator_("", nullptr, {}) {
  terminator_.parent_ = this;
}

Block::~Block() { ops_.clearAndDispose(std::default_delete<Operation>()); }

Value* Block::addParam(std::string name, Type type, Location location) {
  params_.push_back(
      std::make_unique<Value>(nullptr, std::move(name), std::move(type), std::move(location)));
  return params_.back().get();
}

void Block::removeParam(const Value& param) {
  std::erase_if(params_, [&](const auto& each) { return each.get() == &param; });
}

Operation& Block::insert(Operation& position, std::unique_ptr<Operation> op) {
  op->parent_ = this;
  return *ops_.insert(position.isTerminator() ? ops_.end() : position.getIterator(), *op.release());
}

std::unique_ptr<Operation> Block::remove(Operation& op) {
  ops_.remove(op);
  op.parent_ = nullptr;
  return std::unique_ptr<Operation>(&op);
}

Operation& Block::next(Operation& op) {
  const auto after = std::next(op.getIterator());
  return after == ops_.end() ? terminator_ : *after;
}

void Block::walk(llvm::function_ref<void(Operation&)> visit) {
  for (Operation& op : ops_) {
    visit(op);
    for (Block& block : op.blocks()) block.walk(visit);
  }
}

void Block::walk(llvm::function_ref<void(const Operation&)> visit) const {
  for (const Operation& op : ops_) {
    visit(op);
    for (const Block& block : op.blocks()) block.walk(visit);
  }
}

}  // namespace milane::ir
