#include "ir/tensor/kernels/compression.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"

namespace milane::ir {
namespace {

/// Calls `visit(element, block)` with the row-major positions of each element and of its block.
template <class Visit>
void forEachInBlocks(Ints shape, Ints blocks, Visit visit) {
  if (elementCount(shape) == 0) return;
  const Shape strides = denseStrides(blocks);
  Shape split;
  Shape blockStrides;
  for (int64_t axis = 0; axis < rankOf(shape); ++axis) {
    split.insert(split.end(), {blocks[axis], shape[axis] / blocks[axis]});
    blockStrides.insert(blockStrides.end(), {strides[axis], 0});
  }
  forEachRow(split, denseStrides(split), blockStrides,
             [&](int64_t element, int64_t block, int64_t length, int64_t, int64_t blockStep) {
               // The step is 0 or 1. Spelling the cases out lets the compiler vectorise them.
               if (blockStep == 0) {
                 for (int64_t i = 0; i < length; ++i) visit(element + i, block);
               } else {
                 for (int64_t i = 0; i < length; ++i) visit(element + i, block + i);
               }
             });
}

template <class Function>
Tensor mapInBlocks(const Tensor& x, const Tensor& scale, const Tensor& offset, Function function) {
  const Elements<float> in(x);
  const Elements<float> scales(scale);
  const Elements<float> offsets(offset);
  Buffer<float> out(x.shape());
  forEachInBlocks(x.shape(), scale.shape(), [&](int64_t i, int64_t block) {
    out[i] = function(in[i], scales[block], offsets[block]);
  });
  return out.finish();
}

/// Calls `visit` with the position of each 1, in order. Spare bits in the last byte do not count.
template <class Visit>
void forEachOne(const Tensor& mask, Visit visit) {
  const int64_t size = mask.size();
  int64_t first = 0;
  for (const std::byte byte : mask.bytes()) {
    for (auto bits = std::to_integer<unsigned>(byte); bits != 0; bits &= bits - 1) {
      const int64_t position = first + std::countr_zero(bits);
      if (position < size) visit(position);
    }
    first += 8;
  }
}

}  // namespace

Tensor quantised(const Tensor& x, const Tensor& scale, const Tensor& offset) {
  return mapInBlocks(x, scale, offset,
                     [](float v, float step, float zero) { return std::rint(v / step) + zero; });
}

Tensor dequantised(const Tensor& x, const Tensor& scale, const Tensor& offset) {
  return mapInBlocks(x, scale, offset,
                     [](float v, float step, float zero) { return step * (v - zero); });
}

Tensor lookUp(const Tensor& indices, const Tensor& palettes, int64_t axis) {
  const int64_t rank = rankOf(indices.shape());
  const int64_t entries = palettes.shape()[rank];
  const int64_t length = palettes.shape()[rank + 1];
  const Elements<std::uint8_t> in(indices);
  const Elements<float> table(palettes);

  // One plane for each place in the vectors, which are then interleaved along `axis`.
  Shape shape = indices.shape();
  shape.insert(shape.begin(), length);
  Buffer<float> planes(shape);
  for (int64_t done = 0; done < planes.size(); done += in.size()) {
    const float* column = table.data() + done / in.size();
    float* out = planes.data() + done;
    forEachInBlocks(
        indices.shape(), Ints(palettes.shape()).first(rank),
        [&](int64_t i, int64_t block) { out[i] = column[(block * entries + in[i]) * length]; });
  }
  Shape order = iota(rank + 1);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + axis + 2);
  shape = indices.shape();
  shape[axis] *= length;
  return transposed(planes.finish(), order).reshaped(shape);
}

int64_t countOnes(const Tensor& mask) {
  int64_t count = 0;
  forEachOne(mask, [&](int64_t) { ++count; });
  return count;
}

Tensor spreadOver(const Tensor& values, const Tensor& mask) {
  const Elements<float> in(values);
  Buffer<float> out(mask.shape());
  forEachOne(mask, [&, next = in.begin()](int64_t i) mutable { out[i] = *next++; });
  return out.finish();
}

Tensor keptBy(const Tensor& x, const Tensor& mask) {
  const Elements<float> in(x);
  Buffer<float> out({countOnes(mask)});
  forEachOne(mask, [&, next = out.begin()](int64_t i) mutable { *next++ = in[i]; });
  return out.finish();
}

}  // namespace milane::ir
