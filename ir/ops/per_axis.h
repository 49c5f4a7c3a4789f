// Arguments with one entry for each axis of `x`.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// The entries of the vector `param`, as far as they are known. Fails unless each axis has one.
inline PartialInts entriesPerAxis(const Call& call, std::string_view param) {
  const Shape& x = call.shape("x");
  if (!compatible(call.shape(param)[0], rankOf(x))) {
    call.requireShape(param, Shape{rankOf(x)}, fmt::format("for 'x' of shape {}", shapeText(x)));
  }
  return call.shape(param)[0] == unknownSize ? PartialInts(x.size()) : call.partialIntegers(param);
}

}  // namespace milane::ir
