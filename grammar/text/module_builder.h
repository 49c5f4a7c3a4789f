// Makes functions, blocks and operations out of the pieces that the parser finds.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <llvm/ADT/SmallSet.h>

#include "grammar/text/input.h"
#include "grammar/text/literal_builder.h"
#include "grammar/text/symbol_table.h"
#include "ir/module.h"

namespace milane::grammar {

/// Mil.g4 shows the order of the calls. A mistake that spoils its statement throws Error; the
/// others are reported at once.
class ModuleBuilder {
 public:
  explicit ModuleBuilder(Input& input) : input_(input), symbols_(input) {}

  void beginProgram(Text keyword) { module_->location = input_.at(keyword); }
  void version(Text number);
  void beginShorthand() { module_->origin.isShorthand = true; }
  std::unique_ptr<ir::Module> finish(Text firstComment);

  void beginFunction();
  void functionName(Text name);
  void functionOpset(Text name) { function_->opset = readOpset(name); }
  void impliedOutputs();
  void endFunction();

  void beginBlock();
  void endBlock();
  /// Declarations wait for `parameters` or `beginOperation` to say what they are.
  void declare(ir::Type type, Text name) { declared_.push_back({std::move(type), name}); }
  void parameters();
  void output(Text name);

  void beginStatement();
  void opName(Text name) { opName_ = name; }
  void opOpset(Text name) { opOpset_ = readOpset(name); }
  void beginOperation();
  void endStatement();

  void beginArgument(Text name);
  void passValue(Text name) { pass(symbols_.lookUp(name)); }
  void passLiteral(Constant constant);
  void endArgument(Text lastToken);

  void beginAttributes() { attributeNames_.clear(); }
  void beginAttribute(Text name);
  void endAttribute(Constant constant);

  /// The statement in progress has got as far as its arguments.
  bool hasOperation() const { return !frames_.back().isInStatement || frames_.back().op; }
  /// Drops the statement in progress. Uses of its results get operands with no value.
  void abandonStatement();
  /// Keeps the parameters that were read so far.
  void abandonHeader();
  void excuse(Text name) { symbols_.excuse(name); }

 private:
  struct Declaration {
    ir::Type type;
    Text name;
  };

  /// A block that is being filled, and its statement in progress.
  struct Frame {
    ir::Block* block;
    bool isInStatement = false;
    std::unique_ptr<ir::Operation> op{};
  };

  using Names = llvm::SmallSet<Text, 16>;

  ir::Opset readOpset(Text name);
  void claim(Names& names, std::string_view noun, Text name) const;
  void pass(ir::Value* value);
  ir::Value* inlineConstant(ir::Literal literal);
  void warnOfNan(const Constant& constant);

  Input& input_;
  std::unique_ptr<ir::Module> module_ = std::make_unique<ir::Module>();
  ir::Function* function_ = nullptr;
  std::vector<Frame> frames_;
  SymbolTable symbols_;

  std::vector<Declaration> declared_;
  Text opName_;
  std::optional<ir::Opset> opOpset_;
  /// Of the argument or attribute in progress.
  Text key_;
  std::vector<ir::Operand*> passed_;
  Names argumentNames_;
  Names attributeNames_;
};

}  // namespace milane::grammar
