// Which ops can go to the Neural Engine.
#pragma once

#include "ir/operation.h"
#include "milane/chip.h"

namespace milane::passes {

/// `op` is a `const`, or a compressed constant.
bool isStoredConstant(const ir::Operation* op);

/// `chip` is recorded to run this op on tensors like its own, once they are fp16.
bool suitsAneInHalf(const ir::Operation& op, Chip chip);

/// It suits, and has no fp32 tensor left.
bool fitsAne(const ir::Operation& op, Chip chip);

}  // namespace milane::passes
