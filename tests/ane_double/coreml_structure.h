// Where the double's Core ML says that it runs each op.
#pragma once

#include <string>

#include "ir/module.h"

namespace milane::test {

/// As `coreMlStructure` gives it.
std::string describeStructure(const ir::Module& module);

}  // namespace milane::test
