// For a program whose int32 stands for a wider type, as ONNX's int64 does.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// An element that the op gives in int64, and that its int32 result cannot hold. Throws as
/// `Call::evaluate` does.
std::optional<int64_t> overflowOf(const Call& call);

/// Throws Error if there is one.
void requireExact(const Call& call);

}  // namespace milane::ir
