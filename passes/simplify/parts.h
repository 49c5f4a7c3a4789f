// The ops that take a part of a tensor, in one form.
#pragma once

#include <optional>

#include "ir/op_builder.h"
#include "ir/ops/slicing.h"

namespace milane::passes {

/// What each result of a `slice_by_index`, `slice_by_size` or `split` takes from `x`. Empty for
/// another op, or if the part depends on the run. An axis of unknown size must be taken whole.
std::vector<ir::Cuts> partsTakenBy(const ir::Operation& op);

}  // namespace milane::passes
