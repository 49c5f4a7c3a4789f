// What the arguments of a slice mean, for the ops themselves and for passes.
#pragma once

#include <vector>

#include "ir/schema/call.h"

namespace milane::ir {

/// What a slice takes from one axis. `first` means something only when every argument is known.
struct Cut {
  int64_t first = 0;
  int64_t count = unknownSize;
  int64_t step = 1;
  bool dropsAxis = false;
};
/// One for each axis of `x`.
using Cuts = std::vector<Cut>;

/// For `slice_by_index` and `slice_update`.
Cuts cutsByIndex(const Call& call);
/// For `slice_by_size`.
Cuts cutsBySize(const Call& call);

}  // namespace milane::ir
