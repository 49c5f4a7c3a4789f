// Words for the parts of an op's declaration, for the documents that are generated from it.
#pragma once

#include <string>

#include "ir/schema/op_def.h"

namespace milane::ir {

/// `1e-05`, `"EXACT"`, "zeros"; empty if it has no default.
std::string describeDefault(const Param& param);

}  // namespace milane::ir
