// Presents a Lexer to ANTLR's runtime.
#pragma once

#include <string>

#include <antlr4-runtime.h>

#include "grammar/text/lexer.h"

namespace milane::grammar {

/// ANTLR's own streams keep an object for every token of the file. An LL(1) parser whose actions
/// read the lexer needs only the kind of the next token, so this stream has nothing else to give.
class LexerStream final : public antlr4::TokenStream {
 public:
  explicit LexerStream(Input& input) : input(input), lexer(input.source->text()) {}

  Input& input;
  Lexer lexer;

  std::size_t LA(ssize_t /*ahead*/) override { return lexer.next().kind; }
  void consume() override { lexer.advance(); }
  std::string getSourceName() const override { return input.source->name(); }

  antlr4::Token* LT(ssize_t /*ahead*/) override { return nullptr; }
  antlr4::Token* get(std::size_t /*index*/) const override { return nullptr; }
  antlr4::TokenSource* getTokenSource() const override { return nullptr; }
  std::string getText() override { return {}; }
  std::string getText(const antlr4::misc::Interval& /*tokens*/) override { return {}; }
  std::string getText(antlr4::RuleContext* /*rule*/) override { return {}; }
  std::string getText(antlr4::Token* /*first*/, antlr4::Token* /*last*/) override { return {}; }
  std::size_t index() override { return 0; }
  std::size_t size() override { return 0; }
  void seek(std::size_t /*index*/) override {}
  void release(ssize_t /*marker*/) override {}
  /// Only adaptive prediction marks the stream.
  ssize_t mark() override { throw antlr4::UnsupportedOperationException("Mil.g4 must be LL(1)"); }
};

}  // namespace milane::grammar
