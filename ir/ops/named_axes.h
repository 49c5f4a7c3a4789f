// The `axes` parameter of reductions and normalisations.
#pragma once

#include <algorithm>

#include "ir/schema/call.h"

namespace milane::ir {

/// `axes`, which names some axes of `x`, or by default all.
inline Param axesOfX() {
  return integers("axes").as(Role::axisNumbers).byDefault("all axes", [](const Call& call) {
    return intsTensor(iota(call.rank("x")));
  });
}

/// Those axes, counted from 0, in rising order.
inline Shape namedAxes(const Call& call) {
  Shape axes = call.axes("axes", call.rank("x"));
  std::ranges::sort(axes);
  return axes;
}

}  // namespace milane::ir
