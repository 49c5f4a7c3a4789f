// What the generated parser stands on: matching, the nesting limit, and recovery from mistakes.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include <llvm/ADT/SmallVector.h>

#include "grammar/text/lexer_stream.h"
#include "grammar/text/literal_builder.h"
#include "grammar/text/module_builder.h"
#include "grammar/text/type_builder.h"

namespace milane::grammar {

/// Reads a whole file, adding its mistakes to `input.diagnostics`. What is returned lacks the
/// statements that were broken, and is null if a limit stopped the reading.
std::unique_ptr<ir::Module> parseModule(Input& input);

/// The contexts of the rules in progress. ANTLR would keep each until the end of the file.
class RuleStack {
 public:
  struct Slot {
    alignas(antlr4::ParserRuleContext) std::byte context[sizeof(antlr4::ParserRuleContext)];
    int nesting;  ///< Brackets open when the rule began.
  };

  template <class Context>
  Context* createInstance(antlr4::ParserRuleContext* parent, std::size_t invokingState) {
    static_assert(sizeof(Context) == sizeof(Slot::context), "rules have no labels or results");
    if (depth_ == slots_.size()) slots_.push_back(std::make_unique<Slot>());
    return new (slots_[depth_++]->context) Context(parent, invokingState);
  }
  Slot& top() { return *slots_[depth_ - 1]; }
  void pop(antlr4::ParserRuleContext* context) {
    std::destroy_at(context);
    --depth_;
  }

 private:
  llvm::SmallVector<std::unique_ptr<Slot>, 16> slots_;
  std::size_t depth_ = 0;
};

/// A mistake, whether in syntax or found by a builder, is thrown as Error. The nearest rule with a
/// `catch` reports it, and skips to where the next piece of its kind should begin.
class ParserBase : public antlr4::Parser {
 public:
  /// `stream` is a grammar::LexerStream.
  explicit ParserBase(antlr4::TokenStream* stream);

  /// Reports a mistake that no rule caught, and hands the module over.
  std::unique_ptr<ir::Module> finish(const Error* uncaught);

  antlr4::Token* match(std::size_t kind) final {
    if (lexer_.next().kind != kind) return mismatch(kind);
    take();
    return nullptr;
  }

  void enterRule(antlr4::ParserRuleContext* context, std::size_t state,
                 std::size_t /*rule*/) final {
    setState(state);
    _ctx = context;
    _tracker.top().nesting = nesting_;
  }
  void enterOuterAlt(antlr4::ParserRuleContext* /*context*/, std::size_t /*choice*/) final {}

 protected:
  // The generated code finds these three names here, in place of ANTLR's slower ones.
  RuleStack _tracker;
  template <class Action>
  static auto finally(Action action) {
    struct Guard {
      Action action;
      ~Guard() { action(); }
    };
    return Guard{action};
  }
  void exitRule() {
    antlr4::ParserRuleContext* context = _ctx;
    _ctx = static_cast<antlr4::ParserRuleContext*>(context->parent);
    nesting_ = _tracker.top().nesting;
    _tracker.pop(context);
  }

  // ANTLR 4.7's generated code decodes its tables before `main`, which takes longer than checking a
  // small file. It finds this decoder instead, since only `unexpectedToken` needs them.
  struct atn {  // NOLINT(readability-identifier-naming)
    using ParserATNSimulator = antlr4::atn::ParserATNSimulator;
    struct ATNDeserializer {
      static antlr4::atn::ATN deserialize(const auto& encoded) {
        static const auto& kept = encoded;
        decodeLate = []() -> const antlr4::atn::ATN& {
          static const auto tables = antlr4::atn::ATNDeserializer().deserialize(kept);
          return tables;
        };
        return {};
      }
    };
    /// Null with later releases, which do not come here.
    static inline const antlr4::atn::ATN& (*decodeLate)() = nullptr;
  };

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

  explicit ParserBase(LexerStream& stream);

  void take();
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
  [[noreturn]] void stop(Diagnostic reason);

  Input& input_;
  Lexer& lexer_;
  int nesting_ = 0;
  /// The parser's states at each choice since the last token. Any of them could have gone on.
  llvm::SmallVector<std::size_t, 8> choices_;
  /// Where the last recovery ended.
  const char* resumedAt_ = nullptr;
};

}  // namespace milane::grammar
