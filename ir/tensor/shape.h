// Arithmetic on shapes, whose sizes may be unknown.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "milane/tensor.h"

namespace milane::ir {

using std::int64_t;

/// Sizes, or axis numbers, or any other short list of integers.
using Ints = std::span<const int64_t>;

inline int64_t rankOf(Ints shape) { return static_cast<int64_t>(shape.size()); }

/// No size is unknown.
bool isStatic(Ints shape);

/// The product of the sizes: unknown if one is, and saturating instead of overflowing.
int64_t elementCount(Ints shape);

/// Why no tensor may have this shape (see limits.h), or nothing if one may.
std::optional<std::string> exceededLimit(Ints shape);

/// Equal, unless one is unknown.
inline bool compatible(int64_t a, int64_t b) {
  return a == b || a == unknownSize || b == unknownSize;
}
bool compatible(Ints a, Ints b);

/// Of two compatible sizes, the one that says more.
inline int64_t refined(int64_t a, int64_t b) { return a == unknownSize ? b : a; }

/// Sum and product of sizes, unknown if either is. They saturate instead of overflowing.
int64_t addSizes(int64_t a, int64_t b);
int64_t multiplySizes(int64_t a, int64_t b);

/// The shape that both stretch to under numpy's rules, if there is one.
std::optional<Shape> broadcastShapes(Ints a, Ints b);

/// Elements between neighbours along each axis of a dense row-major tensor.
Shape denseStrides(Ints shape);

/// 0, 1, ..., count - 1.
Shape iota(int64_t count);

/// `values[order[0]], values[order[1]], ...`
Shape permuted(Ints values, Ints order);

/// "[1, ?, 3]".
std::string shapeText(Ints shape);

/// "[1, -1, 3]", for integers that are not sizes.
std::string intsText(Ints values);

}  // namespace milane::ir
