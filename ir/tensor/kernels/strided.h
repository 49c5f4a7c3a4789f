// Moving elements of any type, without looking at them.
#pragma once

#include <span>

#include "ir/tensor/shape.h"
#include "milane/tensor.h"

namespace milane::ir {

/// Places in a dense tensor: index (i, j, ...) stands for element `offset + i * strides[0] + ...`.
/// Strides may be zero or negative.
struct Window {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  /// All of a tensor of this shape.
  static Window whole(const Shape& shape) { return {shape, denseStrides(shape)}; }

  /// Keeps `count` places along `axis`: `first`, `first + step`, ...
  Window& slice(int64_t axis, int64_t first, int64_t count, int64_t step = 1);
};

/// Copies place by place between two windows of one shape, whose elements have `elementSize` bytes.
void copyWindow(const std::byte* source, const Window& from, std::byte* target, const Window& to,
                int64_t elementSize);

/// The elements of `x` in `window`, as a dense tensor.
Tensor extract(const Tensor& x, const Window& window);

/// `x` with the elements in `window` replaced by `update`, which has the window's size.
Tensor overwrite(const Tensor& x, const Window& window, const Tensor& update);

/// The elements of `x` at these row-major positions, which are in range, arranged as `shape`.
Tensor take(const Tensor& x, Ints positions, Shape shape);

/// Axis i of the result is axis `perm[i]` of `x`.
Tensor transposed(const Tensor& x, Ints perm);

/// Strides that read a dense tensor of shape `from` as if it were stretched to shape `to`.
Shape broadcastStrides(Ints from, Ints to);
/// Where `strides` put the element that is number `index` of `shape` in row-major order.
int64_t offsetOf(int64_t index, Ints shape, Ints strides);
Tensor broadcastTo(const Tensor& x, const Shape& shape);

/// The parts, of one type and of one shape apart from `axis`, joined along it.
Tensor concatenated(std::span<const Tensor> parts, int64_t axis);

/// Calls `visitRow(offsetA, offsetB, length, stepA, stepB)` for each innermost run of `shape`, in
/// row-major order, with the offsets that two sets of strides give it. Runs are as long as can be.
template <class VisitRow>
void forEachRow(Ints shape, Ints stridesA, Ints stridesB, VisitRow visitRow) {
  struct Axis {
    int64_t size, strideA, strideB, index = 0;
  };
  std::vector<Axis> axes;  // Innermost first, with neighbours merged where both strides allow.
  for (int64_t i = rankOf(shape) - 1; i >= 0; --i) {
    if (shape[i] == 0) return;
    if (shape[i] == 1) continue;
    Axis* inner = axes.empty() ? nullptr : &axes.back();
    if (inner && stridesA[i] == inner->size * inner->strideA &&
        stridesB[i] == inner->size * inner->strideB) {
      inner->size *= shape[i];
    } else {
      axes.push_back({shape[i], stridesA[i], stridesB[i]});
    }
  }
  if (axes.empty()) axes.push_back({1, 1, 1});
  int64_t a = 0;
  int64_t b = 0;
  for (auto carry = axes.begin(); carry != axes.end();) {
    visitRow(a, b, axes[0].size, axes[0].strideA, axes[0].strideB);
    for (carry = axes.begin() + 1; carry != axes.end(); ++carry) {
      a += carry->strideA;
      b += carry->strideB;
      if (++carry->index < carry->size) break;
      a -= carry->size * carry->strideA;
      b -= carry->size * carry->strideB;
      carry->index = 0;
    }
  }
}

/// A shape seen from one axis: `outer` blocks, each of `size` slices of `inner` elements.
struct AxisSplit {
  AxisSplit(Ints shape, int64_t axis)
      : outer(elementCount(shape.first(axis))),
        size(shape[axis]),
        inner(elementCount(shape.subspan(axis + 1))) {}

  int64_t outer, size, inner;
};

}  // namespace milane::ir
