#include "grammar/text/syntax_error.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include "MilParser.h"
#include "ir/tensor/dtype.h"

namespace milane::grammar {
namespace {

using antlr4::misc::IntervalSet;
using Kind = MilParser;

bool holds(const IntervalSet& kinds, std::size_t kind) { return kinds.contains(kind); }

std::string describe(const IntervalSet& expected, const antlr4::dfa::Vocabulary& vocabulary) {
  if (holds(expected, Kind::STRING)) {
    return holds(expected, Kind::CLOSE_BRACKET) ? "a literal or ']'" : "a literal";
  }
  const bool takesType = holds(expected, Kind::TENSOR);
  std::vector<std::string> words;
  if (takesType) words.emplace_back(holds(expected, Kind::CLOSE_BRACE) ? "a statement" : "a type");
  for (std::size_t kind = 1; kind < Kind::STRAY; ++kind) {
    if (!holds(expected, kind) || (takesType && beginsType(kind))) continue;
    if (kind == Kind::NAME) {
      if (!takesType) words.emplace_back("a name");
      if (takesType && !holds(expected, Kind::CLOSE_BRACE)) words = {"a name", "a typed constant"};
    } else if (kind == Kind::NUMBER) {
      words.emplace_back(holds(expected, Kind::QUESTION) ? "a size" : "a number");
    } else if (kind == Kind::ELEMENT_TYPE) {
      words.emplace_back("an element type");
    } else {
      words.emplace_back(vocabulary.getLiteralName(kind));
    }
  }
  if (holds(expected, Kind::EOF)) words.emplace_back("the end of the file");
  return listOf(std::vector<std::string_view>(words.begin(), words.end()));
}

Diagnostic strayText(const Input& input, Text text) {
  if (text.starts_with('"')) {
    return makeError(input.at(text), Code::syntax, "this string is not closed on its line");
  }
  if (text.starts_with("/*")) {
    return makeError(input.at(text.substr(0, 2)), Code::syntax, "this comment is never closed");
  }
  const auto* first = reinterpret_cast<const llvm::UTF8*>(text.data());
  llvm::UTF32 point = 0;
  llvm::convertUTF8Sequence(&first, first + text.size(), &point, llvm::strictConversion);
  Diagnostic error =
      makeError(input.at(text), Code::strayCharacter, "stray character {}",
                llvm::isPrint(text[0]) ? quote(text) : fmt::format("U+{:04X}", point));
  if (text[0] == '\0') error.fix = "zero bytes are what an unfinished copy or download leaves";
  if (text == "`") error.fix = "remove the Markdown fences around the program";
  if (point == 0xA0) error.fix = "this is a no-break space, as web pages have; use a plain one";
  if (text == "#") error.fix = "a comment starts with //";
  if (text == "%") error.fix = "write the name without '%'";
  if (text == "'" || text == "\u201C") error.fix = "write a string between straight double quotes";
  return error;
}

Diagnostic unexpected(const Input& input, const Lexer& lexer, std::string_view expected) {
  const Lexeme& found = lexer.next();
  if (found.kind == Kind::STRAY) return strayText(input, found.text);
  if (found.kind != Kind::EOF) {
    return makeError(input.at(found.text), Code::syntax, "expected {}, found {}", expected,
                     quote(found.text));
  }
  const Text last = lexer.last().text;
  Diagnostic error = makeError(input.at(last.substr(last.size())), Code::syntax,
                               "expected {}, found the end of the file", expected);
  error.fix = last.empty() ? "the file holds no program; check that it was written"
                           : "check whether the file was cut short";
  return error;
}

Diagnostic unknownType(const Input& input, Text word, bool mustBeElement) {
  // What numpy, PyTorch and C call them.
  static constexpr std::pair<std::string_view, std::string_view> foreign[] = {
      {"float16", "fp16"}, {"half", "fp16"},   {"float32", "fp32"},  {"float", "fp32"},
      {"float64", "fp64"}, {"double", "fp64"}, {"bfloat16", "bf16"}, {"int", "int32"},
      {"str", "string"},   {"boolean", "bool"}};
  std::vector<std::string_view> names = ir::DTypeSet::all().names();
  if (!mustBeElement) {
    names.insert(names.end(),
                 {"tensor", "state", "list", "dict", "tuple", "tensor_buffer", "pixel_buffer"});
  }
  Diagnostic error = makeError(input.at(word), Code::badType, "expected {}, found {}",
                               mustBeElement ? "an element type" : "a type", quote(word));
  const auto* known = std::ranges::find(foreign, word, [](const auto& pair) { return pair.first; });
  error.fix = didYouMean(known == std::end(foreign) ? word : known->second, names);
  return error;
}

/// A statement's first word is taken for an op unless it is a type, so `half x` and `tensr<fp16`
/// go wrong only after the misspelt word. Returns that word, if this looks like such a case.
Text typeTakenForOp(const Input& input, const Lexer& lexer, const IntervalSet& expected) {
  const Lexeme& last = lexer.last();
  if (last.kind == Kind::NAME && lexer.next().kind == Kind::NAME &&
      holds(expected, Kind::OPEN_ANGLE) && holds(expected, Kind::OPEN_PAREN)) {
    return last.text;
  }
  if (last.kind != Kind::OPEN_ANGLE || !beginsType(lexer.next().kind)) return {};
  const llvm::StringRef before = input.source->text().substr(0, input.at(last.text).offset);
  const Text word = before.substr(before.find_last_of(" \t\r\n;{") + 1);
  return holds(expected, Kind::NAME) && word != "pixel_buffer" ? word : Text();
}

bool isElement(const Lexeme& token) {
  return token.kind == Kind::NUMBER || token.text == "true" || token.text == "false";
}

/// The bare literal that `lexer` is looking at, with the type that it was probably meant to have.
std::string withType(Lexer lexer) {
  constexpr std::size_t longestShown = 60;
  const auto isInteger = [](Text text) { return text.find_first_of(".eEpPn") == Text::npos; };
  const Lexeme first = lexer.next();
  if (first.kind != Kind::OPEN_BRACKET) {
    const Text text = first.text.size() <= longestShown ? first.text : "...";
    if (first.kind == Kind::STRING) return fmt::format("string({})", text);
    return fmt::format("{1}({0}) or {2}({0})", text, isInteger(text) ? "int32" : "fp32", "fp16");
  }
  std::string elements;
  int count = 0;
  do {
    lexer.advance();
    if (!isElement(lexer.next()) || elements.size() + lexer.next().text.size() > longestShown)
      break;
    elements += fmt::format("{}{}", count++ > 0 ? ", " : "", lexer.next().text);
    lexer.advance();
  } while (lexer.next().kind == Kind::COMMA);
  if (count == 0 || lexer.next().kind != Kind::CLOSE_BRACKET) return "tensor<int32, [2]>([1, 2])";
  const Text dtype = llvm::isAlpha(elements[0]) ? "bool" : isInteger(elements) ? "int32" : "fp16";
  return fmt::format("tensor<{}, [{}]>([{}])", dtype, count, elements);
}

/// The right spelling, for the wrong ones that generators of MIL are known to write.
std::string fixFor(const Lexer& lexer, const IntervalSet& expected) {
  const std::size_t found = lexer.next().kind;
  if (lexer.last().kind == Kind::EQUALS && holds(expected, Kind::TENSOR) &&
      (found == Kind::NUMBER || found == Kind::STRING || found == Kind::OPEN_BRACKET)) {
    Lexer inside = lexer;
    inside.advance();
    if (found == Kind::OPEN_BRACKET && inside.next().kind == Kind::NAME &&
        !isElement(inside.next())) {
      return "several values go in parentheses, as in values = (a, b)";
    }
    return "a constant needs its type, as in " + withType(lexer);
  }
  if (beginsType(found) && holds(expected, Kind::STRING)) {
    return "elements are written without a type, as in tensor<fp16, [2]>([1, 2])";
  }
  if (found == Kind::EQUALS && holds(expected, Kind::OPEN_ANGLE)) {
    return "a result is declared with its type, as in tensor<fp16, [2]> y = relu(x = a)";
  }
  if (lexer.last().kind == Kind::NAME && holds(expected, Kind::EQUALS) &&
      !holds(expected, Kind::COMMA) && (found == Kind::COMMA || found == Kind::CLOSE_PAREN)) {
    return "every argument is named, as in relu(x = a)";
  }
  return {};
}

}  // namespace

bool beginsType(std::size_t kind) {
  return (kind >= Kind::TENSOR && kind <= Kind::PIXEL_BUFFER) || kind == Kind::ELEMENT_TYPE;
}

Diagnostic syntaxError(const Input& input, const Lexer& lexer, const IntervalSet& expected,
                       const antlr4::dfa::Vocabulary& vocabulary) {
  const Lexeme& last = lexer.last();
  const Lexeme& found = lexer.next();
  if (found.kind == Kind::NAME && holds(expected, Kind::ELEMENT_TYPE)) {
    Diagnostic error = unknownType(input, found.text, !holds(expected, Kind::TENSOR));
    if (found.text == "true" || found.text == "false") {
      error.fix = fmt::format("a constant needs its type: bool({})", found.text);
    }
    return error;
  }
  if (const Text word = typeTakenForOp(input, lexer, expected); !word.empty()) {
    Diagnostic error = unknownType(input, word, false);
    if (!error.fix.empty()) return error;
  }

  // What is missing from the end of one line is not the fault of the next.
  Text gap = spanning(last.text, found.text);
  gap.remove_prefix(last.text.size());
  gap.remove_suffix(found.text.size());
  if (holds(expected, Kind::SEMICOLON) && gap.find_first_of("\r\n") != Text::npos &&
      found.kind != Kind::STRAY && found.kind != Kind::EOF) {
    return makeError(input.at(gap.substr(0, 0)), Code::syntax,
                     "expected ';' at the end of the statement, found {}", quote(found.text));
  }
  Diagnostic error = unexpected(input, lexer, describe(expected, vocabulary));
  if (error.fix.empty()) error.fix = fixFor(lexer, expected);
  return error;
}

Diagnostic notAStatement(const Input& input, const Lexer& lexer) {
  Diagnostic error = unexpected(input, lexer, "a statement or '}'");
  if (lexer.next().kind == Kind::OPEN_PAREN) {
    error.fix = "several results are written without parentheses, as in T a, T b = split(...)";
  }
  return error;
}

}  // namespace milane::grammar
