// How a tensor lies in memory at a port of the Neural Engine.
#pragma once

#include <cstdint>

#include "ir/type.h"

namespace milane::target {

/// Five axes, with strides in bytes. `interleave` neighbouring channels share a
/// plane, side by side in each pixel, so element (n, c, d, h, w) is at byte
///
///     n * batchStride + (c / interleave) * planeStride + d * depthStride + h * rowStride
///         + (w * interleave + c % interleave) * elementSize
struct PortLayout {
  std::int64_t batches = 1;
  std::int64_t channels = 1;
  std::int64_t depth = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;

  std::int64_t batchStride = 0;
  std::int64_t planeStride = 0;
  std::int64_t depthStride = 0;
  std::int64_t rowStride = 0;

  std::int64_t interleave = 1;
  std::int64_t elementSize = 0;
  /// Of the whole buffer, padding included.
  std::int64_t bytes = 0;

  /// N, C, D, H, W.
  Shape extents() const { return {batches, channels, depth, height, width}; }

  bool operator==(const PortLayout&) const = default;
};

/// A tensor's axes become W, HW, CHW, NCHW or NCDHW, and its rows are padded to 64 bytes. A
/// `tensor_buffer` brings its own strides and interleave. Throws Error if no port can have the
/// type: a size is unknown, the rank is above 5, or an element is not a whole number of bytes.
PortLayout portLayout(const ir::Type& type);

/// Throws Error unless `interleave` is 1, 2, 3, 4 or 8, the factors in Apple's compiler's tables.
void checkInterleave(std::int64_t interleave);

/// The `tensor_buffer` that holds `tensor` with its rows padded and its channels interleaved. Below
/// rank 3 there are no channels, and every factor is 1. Throws Error as portLayout does.
ir::Type bufferType(const ir::Type& tensor, std::int64_t interleave);

}  // namespace milane::target
