// Reading images between their pixels. Positions are in pixels, with the first one's centre at 0.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/tensor/shape.h"
#include "milane/tensor.h"

namespace milane::ir {

/// What lies beyond the ends of an axis `a b c`.
enum class Border : std::uint8_t {
  filled,     ///< Pixels of the fill value, which blend with the edge.
  cutOff,     ///< The fill value, at once past the centre of the edge.
  clamped,    ///< `a a | a b c | c c`
  reflected,  ///< `c b | a b c | b a`
  symmetric,  ///< `b a | a b c | c b`
};

struct Sampling {
  Border border = Border::clamped;
  float fill = 0;
  /// Take the nearest pixel, with ties to even, instead of interpolating linearly.
  bool isNearest = false;
};

struct Point {
  double row, column;
};

/// Gives `axis`, which is not empty, `size` places, and interpolates each at `positionOf(place)`,
/// clamped. The result is fp32, or fp64 for an `x` that fp32 might not hold.
Tensor sampleAxis(const Tensor& x, int64_t axis, int64_t size,
                  llvm::function_ref<double(int64_t)> positionOf);

/// Makes fp32 images of `shape`, [count, channels, height, width], from `x`, whose images are not
/// empty. Image `n` reads image `sourceOf(n)` at `pointOf(n, row, column)`, which may be anywhere.
Tensor sampleImages(const Tensor& x, const Shape& shape, const Sampling& sampling,
                    llvm::function_ref<int64_t(int64_t)> sourceOf,
                    llvm::function_ref<Point(int64_t, int64_t, int64_t)> pointOf);

}  // namespace milane::ir
