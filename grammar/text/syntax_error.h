// The wording of syntax errors, and the fixes for the common ones.
#pragma once

#include <cstddef>

#include "grammar/text/input.h"
#include "grammar/text/lexer_stream.h"

namespace milane::grammar {

/// A token of this kind is the first of a type.
bool beginsType(std::size_t kind);

/// The lexer's next token is none of the `expected` kinds.
Diagnostic syntaxError(const Input& input, const Lexer& lexer,
                       const antlr4::misc::IntervalSet& expected,
                       const antlr4::dfa::Vocabulary& vocabulary);

/// The lexer's next token is where a statement should begin, and cannot begin one.
Diagnostic notAStatement(const Input& input, const Lexer& lexer);

}  // namespace milane::grammar
