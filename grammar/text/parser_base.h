// What the generated parser stands on: matching, the nesting limit, and recovery from mistakes.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <llvm/ADT/SmallVector.h>

#include "grammar/text/lexer_stream.h"
#include "grammar/text/literal_builder.h"
#include "grammar/text/module_builder.h"
#include "grammar/text/type_builder.h"

namespace milane::grammar {

/// Reads a whole file, adding its mistakes to `input.diagnostics`. What is returned lacks the
/// statements that were broken, and is null if a limit stopped the reading.
std::unique_ptr<ir::Module> parseModule(Input& input);

/// A mistake, whether in syntax or found by a builder, is thrown as Error. The nearest rule with a
/// `catch` reports it, and skips to where the next piece of its kind should begin.
class ParserBase : public antlr4::Parser {
 public:
  /// `stream` is a grammar::LexerStream.
  explicit ParserBase(antlr4::TokenStream* stream);
  ~ParserBase() override;

  /// Reports a mistake that no rule caught, and hands the module over.
  std::unique_ptr<ir::Module> finish(const Error* uncaught);

  antlr4::Token* match(std::size_t kind) final {
    if (lexer_.next().kind != kind) return mismatch(kind);
    take();
    return nullptr;
  }

  void enterRule(antlr4::ParserRuleContext* context, std::size_t state, std::size_t rule) final;
  void enterOuterAlt(antlr4::ParserRuleContext* /*context*/, std::size_t /*choice*/) final {}

 protected:
  // What the grammar's actions use.
  TypeBuilder types;
  LiteralBuilder literals;
  ModuleBuilder build;

  Text last() const { return lexer_.last().text; }
  Text next() const { return lexer_.next().text; }

  /// Reports and skips whatever neither begins a statement nor ends a body.
  void seekStatement();
  void recoverStatement(const Error& error);
  /// For the program's header or a function's signature: goes on with the braces after it.
  void recoverHeader(const Error& error);
  void recoverFunction(const Error& error);

 private:
  class Strategy;

  /// ANTLR would keep each rule's context until the end of the file. Here, one lasts until the next
  /// rule of its depth begins.
  struct OpenRule {
    const antlr4::tree::ParseTree* context = nullptr;
    antlr4::tree::ParseTreeTracker owner{};
    /// Brackets open when the rule began.
    int nesting = 0;
  };

  explicit ParserBase(LexerStream& stream);

  void take();
  /// How many rules are open, down to `context`.
  std::size_t depthOf(const antlr4::tree::ParseTree* context);
  antlr4::Token* mismatch(std::size_t kind);
  /// Describes the next token as one that cannot come here.
  Error unexpectedToken();

  void skipToken();
  void skipResults();
  void skipStatement();
  bool atBody() const;
  bool atFunctionOrEnd() const;
  /// Skips with `skip`, then reports `error` unless it only follows from the previous one.
  void recover(const Error& error, llvm::function_ref<void()> skip);
  /// The same where the rule in progress is given up, with the brackets that it has opened.
  void abandonRule(const Error& error, llvm::function_ref<void()> skip);
  [[noreturn]] void stop(Diagnostic reason);

  Input& input_;
  Lexer& lexer_;
  int nesting_ = 0;
  std::vector<OpenRule> rules_;
  std::size_t depth_ = 0;
  /// The parser's states at each choice since the last token. Any of them could have gone on.
  llvm::SmallVector<std::size_t, 8> choices_;
  /// Where the last recovery ended.
  const char* resumedAt_ = nullptr;
};

}  // namespace milane::grammar
