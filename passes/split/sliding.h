// A `conv` or a pool, as something that can be run again on other data and with other windows.
#pragma once

#include "ir/tensor/kernels/sliding.h"
#include "passes/split/cutter.h"

namespace milane::passes::split {

struct SlidingOp {
  /// `op` is a `conv` or a pool.
  explicit SlidingOp(const Operation& op);

  /// No window lies wholly in the padding, and padding can stand for what `ceil_mode` overhangs.
  bool isRegular() const;

  /// Makes the op. Of each axis it reads the `output`, the window and `padBefore`, which skips
  /// input if it is negative. It slices or pads the far end to suit.
  Value* build(Cutter& cutter) const;

  const Operation* op;
  Value *x, *weight, *bias;
  Sliding axes;
};

}  // namespace milane::passes::split
