// milane's lexer is written by hand. Here it is held to the one that ANTLR makes of Mil.g4.
#include "grammar/text/lexer.h"

#include <iterator>
#include <random>
#include <set>
#include <sstream>

#include "MilLexer.h"
#include "harness/checks.h"
#include "harness/mil_files.h"
#include "harness/scratch.h"

namespace milane::grammar {
namespace {

struct Token {
  std::size_t kind;
  std::string text;
  bool operator==(const Token&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Token& token) {
    return out << token.kind << ":" << token.text;
  }
};

std::vector<Token> ownTokens(const std::string& text) {
  std::vector<Token> tokens;
  for (Lexer lexer(text); lexer.next().kind != MilLexer::EOF; lexer.advance()) {
    tokens.push_back({lexer.next().kind, std::string(lexer.next().text)});
  }
  return tokens;
}

/// With the rule that Mil.g4 states only in a comment: no word is reserved.
std::vector<Token> grammarsTokens(const std::string& text) {
  antlr4::ANTLRInputStream input(text.data(), text.size());
  std::vector<Token> tokens;
  for (const auto& token : MilLexer(&input).getAllTokens()) {
    tokens.push_back({token->getType(), token->getText()});
  }
  int angles = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    std::size_t& kind = tokens[i].kind;
    if (kind == MilLexer::OPEN_ANGLE) ++angles;
    if (kind == MilLexer::CLOSE_ANGLE) angles = std::max(angles - 1, 0);
    if (kind == MilLexer::SEMICOLON) angles = 0;
    const std::string after = i + 1 < tokens.size() ? tokens[i + 1].text : "";
    const bool isName = kind >= MilLexer::SHAPE || after == "=" ||
                        (i > 0 && tokens[i - 1].kind == MilLexer::FUNC) ||
                        (angles == 0 && (after == "," || after == ")"));
    if (kind < MilLexer::NAME && isName) kind = MilLexer::NAME;
  }
  return tokens;
}

TEST(Lexer, AgreesWithTheGrammarOnPrograms) {
  int count = 0;
  for (const auto& file : test::milFilesIn("ir/ops")) {
    const std::string text = test::contentsOf(test::projectRoot() / "tests" / file);
    ASSERT_EQ(ownTokens(text), grammarsTokens(text)) << file;
    ++count;
  }
  EXPECT_GT(count, 20);
}

TEST(Lexer, AgreesWithTheGrammarOnEveryKindOfToken) {
  std::istringstream words(
      R"(program func tensor state list dict tuple tensor_buffer pixel_buffer BLOBFILE bool string
      int4 int8 int16 int32 int64 uint1 uint2 uint3 uint4 uint6 uint8 uint16 uint32 uint64 fp16 fp32
      fp64 fp8e4m3fn fp8e5m2 bf16 shape strides interleave_factors path offset int3 fp8 tensors _ x1
      inf nan 0 -1 +12 1. .5 -.5e-3 1E+9 0x1p-3 -0X.Ap+1 0xAB. -inf +nan "" "a\"b" "\\" "é\n//" # $ é)");
  const std::vector<std::string> spaced(std::istream_iterator<std::string>(words), {});
  const std::vector<std::string> separators{"(",  "[", "{",    "<",    ")",        "]",
                                            "}",  ">", ",",    ";",    "=",        "?",
                                            "->", " ", "\r\n", "\t\f", "/* \" */", "// x\n"};
  std::mt19937 dice(1);
  std::set<std::size_t> kinds;
  for (int round = 0; round < 200; ++round) {
    std::string text;
    for (int i = 0; i < 30; ++i) {
      text += spaced[dice() % spaced.size()];
      for (auto n = dice() % 3 + 1; n > 0; --n) text += separators[dice() % separators.size()];
    }
    const std::vector<Token> tokens = ownTokens(text);
    ASSERT_EQ(tokens, grammarsTokens(text)) << text;
    for (const Token& token : tokens) kinds.insert(token.kind);
  }
  // All but white space, comments and the five that are always names.
  EXPECT_EQ(kinds.size(), MilLexer::STRAY - 7);
}

}  // namespace
}  // namespace milane::grammar
