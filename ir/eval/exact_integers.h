// For a program whose int32 stands for a wider type, as ONNX's int64 does.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// Its result is int32, and can exceed that where its operands do not.
bool mayOverflow(const Operation& op);

/// Like `Call::evaluate`, but where that would wrap round, it throws Error.
Data evaluateExactly(Call& call);

}  // namespace milane::ir
