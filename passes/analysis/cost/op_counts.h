// The part of a function's statistics that takes one walk, and needs no sizes.
#pragma once

#include "ir/module.h"
#include "milane/statistics.h"

namespace milane::passes {

/// Sets only `ops`, `opsByKind` and `weightBytes`.
Statistics opCountsOf(const ir::Function& function);

}  // namespace milane::passes
