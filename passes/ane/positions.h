// Slices whose place is known only at run time, in the form that the Neural Engine is seen to run.
#pragma once

#include <vector>

#include "ir/module.h"

namespace milane::passes {

/// Whether `op` is an fp16 `slice_update` or `slice_by_size` of known size and unit strides, with a
/// bound that is computed at run time.
bool hasRunTimePosition(const ir::Operation& op);

/// Replaces such an op. Ops for the CPU check each such bound as the original would, and give the
/// first index as an int32 [1]. Returns the new ops that are for the ANE: they join those indices
/// with constants, and slice. Exact.
std::vector<const ir::Operation*> givePositions(ir::Function& function, ir::Operation& op);

}  // namespace milane::passes
