#include "grammar/package/reader.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/ScopedHashTable.h>
#include <llvm/ADT/StringSet.h>

#include "grammar/package/flexible_shapes.h"
#include "grammar/package/literals.h"
#include "grammar/package/outline.h"
#include "ir/names.h"
#include "ir/schema/op_def.h"
#include "ir/tensor/elements.h"

namespace milane::grammar {
namespace {

std::string checkedName(const std::string& name, std::string_view noun, const Location& at) {
  if (ir::isIdentifier(name)) return name;
  fail(at, Code::badPackage,
       "expected letters, digits and '_', with no digit first, as the name of {}, found {}", noun,
       quoteName(name));
}

void claimKey(llvm::StringSet<>& keys, const std::string& key, std::string_view noun,
              const Location& at) {
  if (keys.insert(checkedName(key, noun, at)).second) return;
  fail(at, Code::redefinition, "{} is given twice as {}", quoteName(key), noun);
}

ir::Attributes decodeAttributes(const formats::Repeated<proto::Attribute>& encoded,
                                const Location& at) {
  ir::Attributes attributes;
  llvm::StringSet<> keys;
  for (const proto::Attribute& attribute : encoded) {
    claimKey(keys, attribute.name(), "an attribute", at);
    attributes.push_back({attribute.name(), decodeLiteral(attribute.literal(), at)});
  }
  return attributes;
}

class FunctionDecoder {
 public:
  FunctionDecoder(ir::Function& function, const Outline& outline, Diagnostics& diagnostics)
      : function_(function), outline_(outline), diagnostics_(diagnostics) {}

  void decode(const proto::Function& encoded) {
    const Location& at = function_.location;
    const proto::Block* body = formats::bodyOf(encoded);
    if (!body) fail(at, Code::badBlock, "there is no body for the opset {}", encoded.opset());
    function_.attributes = decodeAttributes(encoded.attributes(), at);
    const Scope scope(values_);
    declareParams(encoded.inputs(), function_.body, at);
    // Some writers list the function's inputs again.
    for (const proto::Declaration& param : body->params()) lookUp(param.name(), at);
    decodeBlock(*body, function_.body, formats::Classification::in(*body));
  }

 private:
  using Scope = llvm::ScopedHashTableScope<llvm::StringRef, ir::Value*>;

  /// A second definition hides the first; the verifier reports it.
  void define(ir::Value& value) { values_.insert(value.name, &value); }

  ir::Value* lookUp(std::string_view name, const Location& at) {
    ir::Value* value = values_.lookup(name);
    if (!value) diagnostics_.error(at, Code::undefinedValue, "{} is not defined", quoteName(name));
    return value;
  }

  void declareParams(const formats::Repeated<proto::Declaration>& params, ir::Block& block,
                     const Location& at) {
    for (const proto::Declaration& param : params) {
      const std::string& name = checkedName(param.name(), "an input", at);
      define(*block.addParam(name, decodeType(param.type(), at), at));
    }
  }

  void decodeBlock(const proto::Block& encoded, ir::Block& block,
                   const formats::Classification& classification) {
    for (const proto::Operation& op : encoded.ops()) {
      if (&op != classification.op) decodeOperation(op, block);
    }
    const Location at = outline_.ofOutputs(encoded);
    const auto& outputs = encoded.outputs();
    bool givesProbabilities =
        std::find(outputs.begin(), outputs.end(), classification.probabilities) != outputs.end();
    for (std::string_view name : outputs) {
      if (classification.gives(name)) {
        if (std::exchange(givesProbabilities, true)) continue;
        name = classification.probabilities;
      }
      block.addOutput(std::string(name), lookUp(name, at)).location = at;
    }
  }

  void decodeOperation(const proto::Operation& encoded, ir::Block& block) {
    const Location at = outline_.of(encoded);
    auto op = std::make_unique<ir::Operation>(checkedName(encoded.type(), "an op", at),
                                              function_.opset, at);
    for (const proto::Declaration& result : encoded.results()) {
      op->addResult(checkedName(result.name(), "a value", at), decodeType(result.type(), at), at);
    }
    llvm::StringSet<> params;
    for (const proto::Argument& argument : encoded.arguments()) {
      claimKey(params, argument.param(), "an argument", at);
      for (const proto::Binding& binding : argument.passed().items()) {
        ir::Value* value = binding.has_literal()
                               ? addConstant(decodeLiteral(binding.literal(), at), block)
                               : lookUp(binding.name(), at);
        op->addOperand(argument.param(), value).location = at;
      }
    }
    for (auto& [name, literal] : decodeAttributes(encoded.attributes(), at)) {
      if (op->def() && op->def()->takesAttributes && op->def()->param(name)) {
        claimKey(params, name, "an argument", at);
        ir::Operand& operand = op->addOperand(name, addConstant(std::move(literal), block));
        operand.location = at;
        operand.asAttribute = true;
      } else {
        if (name == "val") warnOfNan(literal);
        op->attributes.push_back({std::move(name), std::move(literal)});
      }
    }
    for (const proto::Block& nested : encoded.blocks()) {
      const Scope scope(values_);
      ir::Block& added = op->addBlock();
      declareParams(nested.params(), added, at);
      decodeBlock(nested, added, {});
    }
    for (ir::Value& result : op->results()) define(result);
    block.append(std::move(op));
  }

  ir::Value* addConstant(ir::Literal literal, ir::Block& block) {
    warnOfNan(literal);
    return block.append(ir::Operation::makeConstant(std::move(literal))).result();
  }

  void warnOfNan(const ir::Literal& literal) {
    if (!literal.tensor || !ir::isFloat(literal.tensor->dtype())) return;
    const ir::Elements<float> elements(*literal.tensor);
    if (std::ranges::none_of(elements, [](float x) { return std::isnan(x); })) return;
    diagnostics_.warning(literal.location, Code::nanConstant,
                         "this constant holds NaN, which spreads to what is computed from it");
  }

  ir::Function& function_;
  const Outline& outline_;
  Diagnostics& diagnostics_;
  llvm::ScopedHashTable<llvm::StringRef, ir::Value*> values_;
};

}  // namespace

std::unique_ptr<ir::Module> readPackage(const std::filesystem::path& package,
                                        const formats::ModelFile& file, Diagnostics& diagnostics) {
  const proto::Program& program = file.model.program();
  const Outline outline(package.string(), program);
  auto module = std::make_unique<ir::Module>();
  module->origin.path = package.string();
  module->origin.defaultFunction = file.description.default_function();
  module->origin.isPipeline = file.pipeline.has_value();
  module->location = outline.ofProgram();
  if (program.version() != 1) {
    fail(module->location, Code::unknownVersion, "expected a program of version 1, found {}",
         program.version());
  }
  if (program.functions().empty()) {
    fail(module->location, Code::unknownFunction, "the program has no function");
  }
  if (file.model.specification() < formats::ios18Specification) module->version = ir::Version::v1_0;
  module->attributes = decodeAttributes(program.attributes(), module->location);
  for (const proto::NamedFunction& named : program.functions()) {
    const Location at = outline.of(named);
    const auto opset = ir::parseOpset(named.function().opset());
    if (!opset) {
      fail(at, Code::unknownOpset, "unknown opset {}; expected CoreML5 to CoreML9",
           quoteName(named.function().opset()));
    }
    ir::Function& function =
        module->addFunction(checkedName(named.name(), "a function", at), *opset, at);
    FunctionDecoder(function, outline, diagnostics).decode(named.function());
    attachFlexibleShapes(function, formats::signatureOf(file.description, function.name));
  }
  return module;
}

}  // namespace milane::grammar
