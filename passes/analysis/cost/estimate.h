// How long the Neural Engine is likely to take. docs/analysis.md has the formula, and how well it
// agrees with recordings.
#pragma once

#include <optional>

#include "ir/operation.h"
#include "milane/statistics.h"

namespace milane::passes {

/// For one dispatch that holds every op of `body`. Nothing if a size or an op is unknown, or if an
/// op has blocks.
std::optional<Estimate> estimateOf(const ir::Block& body, Chip chip);

}  // namespace milane::passes
