#include "grammar/text/parser_base.h"

#include <llvm/ADT/StringExtras.h>

#include "MilParser.h"
#include "grammar/text/syntax_error.h"
#include "support/limits.h"

namespace milane::grammar {
namespace {

using Kind = MilParser;

/// A file with more is not MIL with slips in it.
constexpr std::size_t mostErrors = 1000;

/// Thrown past every rule's `catch`.
struct Stopped {};

}  // namespace

/// Replaces ANTLR's recovery, which guesses at single tokens and consults its tables at each
/// choice.
class ParserBase::Strategy final : public antlr4::DefaultErrorStrategy {
 public:
  explicit Strategy(ParserBase& parser) : parser_(parser) {}

  void sync(antlr4::Parser* /*parser*/) override { parser_.choices_.push_back(parser_.getState()); }
  void reportError(antlr4::Parser* /*parser*/,
                   const antlr4::RecognitionException& /*cause*/) override {
    throw parser_.unexpectedToken();
  }

 private:
  ParserBase& parser_;
};

ParserBase::ParserBase(antlr4::TokenStream* stream)
    : ParserBase(dynamic_cast<LexerStream&>(*stream)) {}

ParserBase::ParserBase(LexerStream& stream)
    : Parser(&stream),
      types(stream.input),
      literals(stream.input),
      build(stream.input),
      input_(stream.input),
      lexer_(stream.lexer) {
  setErrorHandler(std::make_shared<Strategy>(*this));
}

ParserBase::~ParserBase() {
  for (OpenRule& rule : rules_) rule.owner.reset();
}

std::size_t ParserBase::depthOf(const antlr4::tree::ParseTree* context) {
  while (depth_ > 0 && rules_[depth_ - 1].context != context) --depth_;
  return depth_;
}

void ParserBase::enterRule(antlr4::ParserRuleContext* context, std::size_t state, std::size_t) {
  setState(state);
  setContext(context);
  if (depthOf(context->parent) == rules_.size()) rules_.emplace_back();
  OpenRule& rule = rules_[depth_++];
  rule.context = context;
  rule.nesting = nesting_;
  rule.owner.reset();
  std::swap(rule.owner, getTreeTracker());
}

void ParserBase::take() {
  const std::size_t kind = lexer_.next().kind;
  if (kind >= Kind::OPEN_PAREN && kind <= Kind::OPEN_ANGLE && ++nesting_ > limits::nesting) {
    stop(makeError(input_.at(next()), Code::limitExceeded,
                   "brackets are nested deeper than the limit of {}", limits::nesting));
  }
  if (kind >= Kind::CLOSE_PAREN && kind <= Kind::CLOSE_ANGLE) --nesting_;
  choices_.clear();
  lexer_.advance();
}

antlr4::Token* ParserBase::mismatch(std::size_t kind) {
  const std::size_t found = lexer_.next().kind;
  if (found == Kind::NAME && kind >= Kind::SHAPE && kind <= Kind::OFFSET) {
    const std::string quoted(getVocabulary().getLiteralName(kind));
    if (Text(quoted).substr(1, quoted.size() - 2) == next()) {
      take();
      return nullptr;
    }
  }
  // If only the semicolon is missing, both statements are whole.
  const bool isBoundary = beginsType(found) || found == Kind::CLOSE_BRACE || found == Kind::FUNC;
  if (kind != Kind::SEMICOLON || !isBoundary) throw unexpectedToken();
  recover(unexpectedToken(), [] {});
  return nullptr;
}

Error ParserBase::unexpectedToken() {
  choices_.push_back(getState());
  const antlr4::atn::ATN& tables = getATN();
  antlr4::misc::IntervalSet expected;
  for (std::size_t state : choices_) expected.addAll(tables.nextTokens(tables.states[state]));
  return Error({syntaxError(input_, lexer_, expected, getVocabulary())});
}

void ParserBase::seekStatement() {
  while (true) {
    const std::size_t kind = lexer_.next().kind;
    if (beginsType(kind) || kind == Kind::NAME) return;
    if (kind == Kind::CLOSE_BRACE || kind == Kind::ARROW || atFunctionOrEnd()) return;
    const int nesting = nesting_;
    recover(Error({notAStatement(input_, lexer_)}), [&] { skipStatement(); });
    nesting_ = nesting;
  }
}

void ParserBase::recoverStatement(const Error& error) {
  const bool isAmongResults = !build.hasOperation();
  build.abandonStatement();
  abandonRule(error, [&] {
    if (isAmongResults) skipResults();
    skipStatement();
  });
}

void ParserBase::recoverHeader(const Error& error) {
  build.abandonHeader();
  abandonRule(error, [&] {
    while (!atBody() && !atFunctionOrEnd()) skipToken();
  });
}

void ParserBase::recoverFunction(const Error& error) {
  build.endFunction();
  abandonRule(error, [&] {
    while (!atFunctionOrEnd()) take();
  });
}

/// A name that follows something like a type was meant to be defined, so its uses are no mistakes.
void ParserBase::skipToken() {
  const std::size_t before = lexer_.last().kind;
  if (lexer_.next().kind == Kind::NAME &&
      (beginsType(before) || before == Kind::CLOSE_ANGLE || before == Kind::CLOSE_BRACKET ||
       before == Kind::NAME || before == Kind::STRAY)) {
    build.excuse(next());
  }
  take();
}

/// Any name here may be a result, even the one just taken for the op, as in `a, b = split(...)`.
void ParserBase::skipResults() {
  while (true) {
    if (lexer_.last().kind == Kind::NAME) build.excuse(last());
    if (lexer_.next().kind != Kind::NAME && lexer_.next().kind != Kind::COMMA) return;
    take();
  }
}

/// Other brackets may be the very mistake, so only the braces of blocks are paired.
void ParserBase::skipStatement() {
  int openBlocks = 0;
  while (!atFunctionOrEnd()) {
    const std::size_t kind = lexer_.next().kind;
    if (atBody()) ++openBlocks;
    if (kind == Kind::CLOSE_BRACE && lexer_.peek() == '-' && openBlocks-- == 0) return;
    skipToken();
    if (kind == Kind::SEMICOLON && openBlocks == 0) return;
  }
}

/// The next token is a brace that does not open a dictionary or its entry.
bool ParserBase::atBody() const {
  const std::size_t before = lexer_.last().kind;
  return lexer_.next().kind == Kind::OPEN_BRACE &&
         (before == Kind::CLOSE_PAREN || before == Kind::CLOSE_BRACKET || before == Kind::NAME);
}

bool ParserBase::atFunctionOrEnd() const {
  const bool nameFollows = llvm::isAlpha(lexer_.peek()) || lexer_.peek() == '_';
  return (lexer_.next().kind == Kind::FUNC && nameFollows) || lexer_.next().kind == Kind::EOF;
}

void ParserBase::recover(const Error& error, llvm::function_ref<void()> skip) {
  // A recovery that ran to here has passed the closing brackets that enclosing rules now miss.
  const bool isEcho = next().data() == resumedAt_ && atFunctionOrEnd();
  const bool isCutOff = !last().empty() && input_.endsWith(next()) && next() != "}";
  types.clear();
  literals.clear();
  skip();
  choices_.clear();
  resumedAt_ = next().data();
  if (!isEcho) {
    for (Diagnostic diagnostic : error.diagnostics()) {
      const bool endsUnfinished = next().empty() && !last().empty() && last() != "}";
      if (isCutOff || (endsUnfinished && diagnostic.fix.empty()))
        diagnostic.fix = "check whether the file was cut short";
      input_.diagnostics.add(std::move(diagnostic));
    }
  }
  if (input_.diagnostics.errorCount() >= mostErrors) {
    stop(makeError(input_.at(next()), Code::limitExceeded, "stopped reading here, after {} errors",
                   input_.diagnostics.errorCount()));
  }
}

void ParserBase::abandonRule(const Error& error, llvm::function_ref<void()> skip) {
  const int nesting = nesting_ = rules_[depthOf(getContext()) - 1].nesting;
  recover(error, skip);
  nesting_ = nesting;
}

void ParserBase::stop(Diagnostic reason) {
  input_.diagnostics.add(std::move(reason));
  throw Stopped{};
}

std::unique_ptr<ir::Module> ParserBase::finish(const Error* uncaught) {
  if (uncaught) recover(*uncaught, [] {});
  return build.finish(lexer_.firstComment());
}

std::unique_ptr<ir::Module> parseModule(Input& input) {
  LexerStream stream(input);
  MilParser parser(&stream);
  try {
    try {
      parser.file();
    } catch (const Error& error) {
      return parser.finish(&error);
    }
    return parser.finish(nullptr);
  } catch (const Stopped&) {
    return nullptr;
  }
}

}  // namespace milane::grammar
