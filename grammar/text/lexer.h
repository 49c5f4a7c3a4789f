// Splits text into the tokens that Mil.g4 defines.
#pragma once

#include <cstddef>

#include "grammar/text/input.h"

namespace milane::grammar {

struct Lexeme {
  /// One of MilParser's token types.
  std::size_t kind = 0;
  Text text;
};

/// Holds two tokens at a time and allocates nothing, whatever the size of a statement. It never
/// fails: a stray character, an unclosed string and an unclosed comment are each a STRAY token, and
/// what is inside a NUMBER or a STRING is checked when it is converted.
class Lexer {
 public:
  /// A zero byte must follow `text` in memory.
  explicit Lexer(Text text);

  /// The token that the parser is looking at, and the one that it took before.
  const Lexeme& next() const { return next_; }
  const Lexeme& last() const { return last_; }
  /// The first character of the token after `next`.
  char peek() const { return *cursor_; }
  void advance();

  /// Empty if there has been none so far.
  Text firstComment() const { return firstComment_; }

 private:
  void skipSpace();
  bool skipComment();
  std::size_t scanToken();
  std::size_t scanNumber();
  std::size_t scanString();
  std::size_t scanStray();
  std::size_t classifyWord(Text word) const;

  const char* cursor_;
  const char* end_;
  Lexeme next_;
  Lexeme last_;
  Text firstComment_;
  int openAngles_ = 0;
};

}  // namespace milane::grammar
