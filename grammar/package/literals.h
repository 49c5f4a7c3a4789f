// A package's types and constants, held to the rules and limits of the text.
#pragma once

#include "ir/literal.h"
#include "formats/coreml/model_file.h"

namespace milane::grammar {

/// Both throw Error at `at`.
ir::Type decodeType(const proto::Type& type, const ir::Location& at);
ir::Literal decodeLiteral(const proto::Literal& literal, const ir::Location& at);

}  // namespace milane::grammar
