// The arithmetic and the bytes of one op on the Neural Engine, from its types alone. Counts
// saturate, and are unknownSize where a size is.
#pragma once

#include "ir/operation.h"
#include "milane/statistics.h"
#include "target/speeds.h"

namespace milane::passes {

/// Taps that fall on padding count. Unknown for an opaque op. Blocks are left out.
std::int64_t multiplyAccumulatesOf(const ir::Operation& op);

/// What rounding each row up to 64 bytes adds, or a `tensor_buffer`'s own strides do.
std::int64_t paddingOf(const ir::Type& type);

/// Adds the time of `op`, which is no constant. Returns false if that is unknown.
bool addTime(const ir::Operation& op, const target::Speeds& speeds, Estimate& estimate);

}  // namespace milane::passes
