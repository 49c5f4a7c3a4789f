// Scaling and shifting by constants, and the layers that can take it into their own.
#pragma once

#include "passes/fuse/coefficients.h"
#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// `scale * x + shift`, which has the shape of `x`.
struct Affine {
  /// What `op` does, if it is a `batch_norm`, or add, sub, mul or real_div with a finite constant.
  static std::optional<Affine> of(const Operation& op);

  bool variesOnlyAlong(Ints axes) const {
    return scale.varyOnlyAlong(axes, x->rank()) && shift.varyOnlyAlong(axes, x->rank());
  }
  /// New constants may be stored as `dtype` without losing precision that `x` has.
  bool suits(DType dtype) const { return dtype == fp32 || dtype == x->dtype(); }

  Value* x;
  Coefficients scale = 1;
  Coefficients shift = 0;
};

// `layer` has known settings and gives `affine.x`. If it is of the right kind, these make an op
// that does the work of both. Otherwise they change nothing and return null.
Value* absorbIntoProduct(const Operation& layer, const Affine& affine, Rewriter& rewriter);
Value* absorbIntoNorm(const Operation& layer, const Affine& affine, Rewriter& rewriter);

}  // namespace milane::passes
