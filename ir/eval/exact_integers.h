// For a program whose int32 stands for a wider type, as ONNX's int64 does.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// Throws Error if the op's result is an int32 that has wrapped around or saturated.
void requireExact(const Call& call, const Data& results);

}  // namespace milane::ir
