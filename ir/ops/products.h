// Counting the multiply-accumulates of products.
#pragma once

#include "ir/operation.h"
#include "ir/schema/call.h"

namespace milane::ir {

/// Each element of the result is a sum of `terms` products.
inline int64_t forEachResult(const Call& call, int64_t terms) {
  return multiplySizes(elementCount(call.op().result()->shape()), terms);
}

/// Each element of the result takes one row of `weight`.
inline int64_t workOfWeights(const Call& call) {
  return forEachResult(call, elementCount(Ints(call.shape("weight")).subspan(1)));
}

}  // namespace milane::ir
