// A package's types and constants, held to the rules and limits of the text.
#pragma once

#include "formats/coreml/model_file.h"
#include "ir/literal.h"

namespace milane::grammar {

/// Both throw Error at `at`.
ir::Type decodeType(const proto::Type& type, const Location& at);
ir::Literal decodeLiteral(const proto::Literal& literal, const Location& at);

}  // namespace milane::grammar
