#include "grammar/text/lexer.h"

#include <array>

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include "MilParser.h"
#include "ir/tensor/dtype.h"

namespace milane::grammar {
namespace {

using Kind = MilParser;

constexpr auto wordCharacters = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 128; ++c) {
    table[c] =
        (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
  }
  return table;
}();

bool continuesWord(char c) { return wordCharacters[static_cast<unsigned char>(c)]; }
bool endsLine(char c) { return c == '\n' || c == '\r'; }
bool isSpace(char c) { return c == ' ' || endsLine(c) || c == '\t' || c == '\f'; }

}  // namespace

Lexer::Lexer(Text text) : cursor_(text.data()), end_(text.data() + text.size()) {
  next_.text = text.substr(0, 0);
  skipSpace();
  advance();
}

void Lexer::advance() {
  last_ = next_;
  const char* const start = cursor_;
  next_.kind = scanToken();
  next_.text = {start, cursor_};
  skipSpace();
  if (next_.kind == Kind::NAME) next_.kind = classifyWord(next_.text);
}

inline void Lexer::skipSpace() {
  do {
    const char* next = cursor_;
    while (isSpace(*next)) ++next;
    cursor_ = next;
  } while (*cursor_ == '/' && skipComment());
}

bool Lexer::skipComment() {
  const Text rest(cursor_, end_);
  if (rest.starts_with("//")) {
    cursor_ = std::find_if(cursor_, end_, endsLine);
  } else {
    const std::size_t close = rest.starts_with("/*") ? rest.find("*/", 2) : Text::npos;
    if (close == Text::npos) return false;
    cursor_ += close + 2;
  }
  if (firstComment_.empty()) firstComment_ = rest.substr(0, cursor_ - rest.data());
  return true;
}

inline std::size_t Lexer::scanToken() {
  const char first = *cursor_++;
  switch (first) {
    case ',': return Kind::COMMA;
    case '=': return Kind::EQUALS;
    case '?': return Kind::QUESTION;
    case '[': return Kind::OPEN_BRACKET;
    case ']': return Kind::CLOSE_BRACKET;
    case '{': return Kind::OPEN_BRACE;
    case '}': return Kind::CLOSE_BRACE;
    case '(': return Kind::OPEN_PAREN;
    case ')': return Kind::CLOSE_PAREN;
    case '<': ++openAngles_; return Kind::OPEN_ANGLE;
    case '>': openAngles_ -= openAngles_ > 0; return Kind::CLOSE_ANGLE;
    case ';': openAngles_ = 0; return Kind::SEMICOLON;
    case '"': return scanString();
    case '-':
      if (*cursor_ == '>') {
        ++cursor_;
        return Kind::ARROW;
      }
      [[fallthrough]];
    case '+': return continuesWord(*cursor_) || *cursor_ == '.' ? scanNumber() : scanStray();
    case '.': return llvm::isDigit(*cursor_) ? scanNumber() : scanStray();
    default: break;
  }
  if (llvm::isDigit(first)) return scanNumber();
  if (!continuesWord(first)) return scanStray();
  const char* next = cursor_;
  while (continuesWord(*next)) ++next;
  cursor_ = next;
  return Kind::NAME;
}

/// Takes letters too, so that `1.0f` is one malformed number.
std::size_t Lexer::scanNumber() {
  const auto isExponentSign = [](const char* c) {
    return (*c == '+' || *c == '-') && (llvm::toLower(c[-1]) == 'e' || llvm::toLower(c[-1]) == 'p');
  };
  const char* next = cursor_;
  while (continuesWord(*next) || *next == '.' || isExponentSign(next)) ++next;
  cursor_ = next;
  return Kind::NUMBER;
}

std::size_t Lexer::scanString() {
  const char* next = cursor_;
  for (; next != end_ && *next != '"' && !endsLine(*next); ++next) {
    if (*next == '\\' && (next[1] == '"' || next[1] == '\\')) ++next;
  }
  const bool isClosed = *next == '"';
  // An unclosed string leaves its line's semicolon, so that the next statement is still read.
  cursor_ = isClosed ? next + 1 : next - (next[-1] == ';' ? 1 : 0);
  return isClosed ? Kind::STRING : Kind::STRAY;
}

std::size_t Lexer::scanStray() {
  if (cursor_ > end_) {
    cursor_ = end_;
    return Kind::EOF;
  }
  if (cursor_[-1] == '/' && *cursor_ == '*') cursor_ = end_;
  while ((*cursor_ & 0xC0) == 0x80) ++cursor_;
  return Kind::STRAY;
}

inline std::size_t Lexer::classifyWord(Text word) const {
  const char after = peek();
  if (after == '=' || last_.kind == Kind::FUNC) return Kind::NAME;
  if ((after == ',' || after == ')') && openAngles_ == 0) return Kind::NAME;
  const std::size_t kind = llvm::StringSwitch<std::size_t>(word)
                               .Case("tensor", Kind::TENSOR)
                               .Case("BLOBFILE", Kind::BLOBFILE)
                               .Case("program", Kind::PROGRAM)
                               .Case("func", Kind::FUNC)
                               .Case("state", Kind::STATE)
                               .Case("list", Kind::LIST)
                               .Case("dict", Kind::DICT)
                               .Case("tuple", Kind::TUPLE)
                               .Case("tensor_buffer", Kind::BUFFER)
                               .Case("pixel_buffer", Kind::PIXEL_BUFFER)
                               .Default(Kind::NAME);
  if (kind == Kind::NAME && ir::parseDType(word)) return Kind::ELEMENT_TYPE;
  return kind;
}

}  // namespace milane::grammar
