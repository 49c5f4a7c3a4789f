// How Apple's tools spell constant values.
#pragma once

#include <string>

#include "ir/literal.h"

namespace milane::codegen {

/// Appends `TYPE(VALUE)`.
void printLiteral(std::string& out, const ir::Literal& literal, ir::Version version);

}  // namespace milane::codegen
