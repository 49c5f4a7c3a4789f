#include "grammar/text/module_builder.h"

#include <algorithm>

#include "grammar/text/shorthand.h"
#include "ir/schema/op_def.h"

namespace milane::grammar {

void ModuleBuilder::version(Text number) {
  if (number == "1" || number == "1.0") {
    module_->version = ir::Version::v1_0;
  } else if (number != "1.3") {
    input_.diagnostics.error(input_.at(number), Code::unknownVersion,
                             "expected version 1.0 or 1.3, found {}", quote(number));
  }
}

std::unique_ptr<ir::Module> ModuleBuilder::finish(Text firstComment) {
  module_->origin.path = input_.source->name();
  if (!firstComment.empty()) module_->origin.comment = input_.at(firstComment);
  if (!module_->location && !module_->functions.empty()) {
    module_->location = module_->functions.front()->location;
  }
  return std::move(module_);
}

ir::Opset ModuleBuilder::readOpset(Text name) {
  if (const auto opset = ir::parseOpset(name)) return *opset;
  // Of equally near names, the newest is the likeliest.
  const std::vector<std::string_view> names(ir::opsetNames().rbegin(), ir::opsetNames().rend());
  input_.diagnostics
      .error(input_.at(name), Code::unknownOpset, "unknown opset {}; expected {}", quote(name),
             listOf(ir::opsetNames()))
      .fix = didYouMean(name, names);
  return *ir::parseOpset(nearest(name, names).value_or(names.front()));
}

void ModuleBuilder::beginFunction() {
  // Until it has a name, it gets one that cannot clash with another's.
  function_ =
      &module_->addFunction(fmt::format("#{}", module_->functions.size() + 1), ir::Opset::ios18);
  frames_.push_back({&function_->body});
}

void ModuleBuilder::functionName(Text name) {
  function_->name = name;
  function_->location = input_.at(name);
}

void ModuleBuilder::impliedOutputs() { outputUnusedResults(function_->body); }

void ModuleBuilder::endFunction() {
  symbols_.endFunction();
  frames_.clear();
  function_ = nullptr;
}

void ModuleBuilder::beginBlock() {
  frames_.push_back({&frames_.back().op->addBlock()});
  symbols_.enterBlock();
}

void ModuleBuilder::endBlock() {
  symbols_.leaveBlock();
  frames_.pop_back();
}

void ModuleBuilder::parameters() {
  ir::Block& block = *frames_.back().block;
  for (auto& [type, name] : declared_) {
    symbols_.define(*block.addParam(std::string(name), std::move(type), input_.at(name)));
  }
  declared_.clear();
}

void ModuleBuilder::output(Text name) {
  frames_.back().block->addOutput(std::string(name), symbols_.lookUp(name)).location =
      input_.at(name);
}

void ModuleBuilder::beginStatement() {
  frames_.back().isInStatement = true;
  opOpset_.reset();
  argumentNames_.clear();
}

void ModuleBuilder::beginOperation() {
  auto op = std::make_unique<ir::Operation>(
      std::string(opName_), opOpset_.value_or(function_->opset), input_.at(opName_));
  op->opset = opOpset_;
  for (auto& [type, name] : declared_) {
    op->addResult(std::string(name), std::move(type), input_.at(name));
  }
  declared_.clear();
  frames_.back().op = std::move(op);
}

void ModuleBuilder::endStatement() {
  Frame& frame = frames_.back();
  for (ir::Value& result : frame.op->results()) symbols_.define(result);
  frame.block->append(std::move(frame.op));
  frame.isInStatement = false;
}

void ModuleBuilder::claim(Names& names, std::string_view noun, Text name) const {
  if (names.insert(name).second) return;
  Diagnostic error =
      makeError(input_.at(name), Code::redefinition, "{} {} is given twice", noun, quote(name));
  for (Text first : names) {
    if (first == name) error.notes.push_back({input_.at(first).position(), "first given here"});
  }
  fail(std::move(error));
}

void ModuleBuilder::beginArgument(Text name) {
  claim(argumentNames_, "argument", name);
  key_ = name;
  passed_.clear();
}

void ModuleBuilder::pass(ir::Value* value) {
  passed_.push_back(&frames_.back().op->addOperand(std::string(key_), value));
}

void ModuleBuilder::passLiteral(Constant constant) {
  warnOfNan(constant);
  pass(inlineConstant(std::move(constant.literal)));
}

void ModuleBuilder::endArgument(Text lastToken) {
  for (ir::Operand* operand : passed_) operand->location = input_.at(spanning(key_, lastToken));
}

ir::Value* ModuleBuilder::inlineConstant(ir::Literal literal) {
  ir::Value* value =
      frames_.back().block->append(ir::Operation::makeConstant(std::move(literal))).result();
  if (const Tensor* tensor = value->constant()) value->type.shape = tensor->shape();
  return value;
}

void ModuleBuilder::beginAttribute(Text name) {
  claim(attributeNames_, "attribute", name);
  key_ = name;
}

void ModuleBuilder::endAttribute(Constant constant) {
  ir::Operation* op = function_ ? frames_.back().op.get() : nullptr;
  if (op && op->def() && op->def()->takesAttributes && op->def()->param(key_)) {
    const Text written = input_.textAt(constant.literal.location);
    beginArgument(key_);
    passLiteral(std::move(constant));
    endArgument(written);
    passed_.back()->asAttribute = true;
    return;
  }
  if (op && key_ == "val") warnOfNan(constant);
  ir::Attributes& owner = op          ? op->attributes
                          : function_ ? function_->attributes
                                      : module_->attributes;
  if (owner.empty()) owner.reserve(op && op->is(ir::Op::const_) ? 2 : 1);
  owner.push_back({std::string(key_), std::move(constant.literal)});
}

void ModuleBuilder::warnOfNan(const Constant& constant) {
  if (constant.nan.empty()) return;
  input_.diagnostics.warning(input_.at(constant.nan), Code::nanConstant,
                             "this constant holds NaN, which spreads to what is computed from it");
}

void ModuleBuilder::abandonStatement() {
  if (!frames_.back().isInStatement) endBlock();
  Frame& frame = frames_.back();
  for (const Declaration& declaration : declared_) excuse(declaration.name);
  declared_.clear();
  if (frame.op) {
    for (const ir::Value& result : frame.op->results()) excuse(input_.textAt(result.location));
  }
  frame.op.reset();
  frame.isInStatement = false;
}

void ModuleBuilder::abandonHeader() {
  if (function_) parameters();
}

}  // namespace milane::grammar
