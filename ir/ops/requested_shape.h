// The `shape` parameter of ops that make a tensor out of nothing.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

inline Param shapeOfResult() { return input("shape", int32).rank(1).as(Role::setting); }

/// The sizes in `shape`, as far as they are known.
inline Shape requestedShape(const Call& call) {
  if (const int64_t rank = call.shape("shape")[0]; rank > limits::rank) {
    call.fail("shape", Code::limitExceeded, "rank {} is above the limit of {}", rank, limits::rank);
  }
  Shape shape;
  for (const std::optional<int64_t>& size : call.partialIntegers("shape")) {
    if (size && *size < 0) {
      call.fail("shape", Code::argumentValue, "'shape' must be at least 0, but holds {}", *size);
    }
    shape.push_back(size.value_or(unknownSize));
  }
  return shape;
}

}  // namespace milane::ir
