// Constants that may be stored compressed.
#pragma once

#include "ir/operation.h"

namespace milane::passes {

/// A `transpose` of `value`, and a `reshape` that only adds or drops axes of size 1, cost nothing
/// at run time: `simplify` folds them into it, and it stays as compressed as it is.
bool canRearrange(const ir::Value& value);

}  // namespace milane::passes
