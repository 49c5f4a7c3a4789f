#include "ir/tensor/kernels/strided.h"

#include <algorithm>
#include <utility>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/transposition.h"

namespace milane::ir {
namespace {

/// Calls `visit` with an unsigned integer of `size` bytes.
template <class Visit>
void withWordOf(int64_t size, Visit visit) {
  switch (size) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

/// Elements under 8 bits have no address, so they move as int8, which holds every one of them.
DType addressable(DType dtype) { return bitWidth(dtype) % 8 == 0 ? dtype : DType::int8; }

int64_t sizeOf(DType dtype) { return bitWidth(addressable(dtype)) / 8; }

/// The axis along which `window` is contiguous, if it is long enough to be worth tiling.
std::optional<int64_t> contiguousAxis(const Window& window) {
  for (int64_t axis = 0; axis < rankOf(window.shape); ++axis) {
    if (window.strides[axis] == 1 && window.shape[axis] >= 8) return axis;
  }
  return std::nullopt;
}

template <class Word>
void copyWords(const Word* source, const Window& from, Word* target, const Window& to) {
  const auto down = contiguousAxis(from);
  const auto across = contiguousAxis(to);
  const bool transposes = down && across && *down != *across;
  Shape outer = from.shape;
  if (transposes) outer[*down] = outer[*across] = 1;
  forEachRow(outer, from.strides, to.strides,
             [&](int64_t a, int64_t b, int64_t length, int64_t stepA, int64_t stepB) {
               const Word* in = source + from.offset + a;
               Word* out = target + to.offset + b;
               if (transposes) {
                 for (int64_t i = 0; i < length; ++i) {
                   transposeMatrix(in + i * stepA, from.strides[*across], out + i * stepB,
                                   to.strides[*down], from.shape[*down], from.shape[*across]);
                 }
               } else if (stepA == 1 && stepB == 1) {
                 std::copy_n(in, length, out);
               } else {
                 for (int64_t i = 0; i < length; ++i) out[i * stepB] = in[i * stepA];
               }
             });
}

}  // namespace

Window& Window::slice(int64_t axis, int64_t first, int64_t count, int64_t step) {
  offset += first * strides[axis];
  if (count > 1) strides[axis] *= step;
  shape[axis] = count;
  return *this;
}

void copyWindow(const std::byte* source, const Window& from, std::byte* target, const Window& to,
                int64_t elementSize) {
  withWordOf(elementSize, [&]<class Word>(Word) {
    copyWords(reinterpret_cast<const Word*>(source), from, reinterpret_cast<Word*>(target), to);
  });
}

Tensor extract(const Tensor& x, const Window& window) {
  if (Deferred::of(x)) return Deferred::extracted(x, window);
  const Tensor source = x.to(addressable(x.dtype()));
  RawBuffer result(source.dtype(), window.shape, Unfilled{});
  copyWindow(source.bytes().data(), window, result.bytes(), Window::whole(window.shape),
             sizeOf(x.dtype()));
  return result.finish().to(x.dtype());
}

Tensor overwrite(const Tensor& x, const Window& window, const Tensor& update) {
  const DType dtype = addressable(x.dtype());
  RawBuffer result(x.to(dtype));
  copyWindow(update.to(dtype).bytes().data(), Window::whole(window.shape), result.bytes(), window,
             sizeOf(dtype));
  return result.finish().to(x.dtype());
}

Tensor take(const Tensor& x, Ints positions, Shape shape) {
  const Tensor source = x.to(addressable(x.dtype()));
  RawBuffer result(source.dtype(), std::move(shape));
  withWordOf(sizeOf(x.dtype()), [&]<class Word>(Word) {
    const auto* in = reinterpret_cast<const Word*>(source.bytes().data());
    std::ranges::transform(positions, reinterpret_cast<Word*>(result.bytes()),
                           [in](int64_t position) { return in[position]; });
  });
  return result.finish().to(x.dtype());
}

Tensor transposed(const Tensor& x, Ints perm) {
  Shape shape = permuted(x.shape(), perm);
  Shape moved(perm.begin(), perm.end());
  std::erase_if(moved, [&](int64_t axis) { return x.shape()[axis] == 1; });
  if (std::ranges::is_sorted(moved)) return x.reshaped(std::move(shape));
  return extract(x, {std::move(shape), permuted(denseStrides(x.shape()), perm)});
}

Shape broadcastStrides(Ints from, Ints to) {
  const Shape dense = denseStrides(from);
  Shape strides(to.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (from[i] != 1) strides[to.size() - from.size() + i] = dense[i];
  }
  return strides;
}

int64_t offsetOf(int64_t index, Ints shape, Ints strides) {
  int64_t offset = 0;
  for (int64_t axis = rankOf(shape) - 1; axis >= 0; index /= shape[axis--]) {
    offset += index % shape[axis] * strides[axis];
  }
  return offset;
}

Tensor broadcastTo(const Tensor& x, const Shape& shape) {
  if (x.size() == elementCount(shape)) return x.reshaped(shape);
  return extract(x, {shape, broadcastStrides(x.shape(), shape)});
}

Tensor concatenated(std::span<const Tensor> parts, int64_t axis) {
  const DType dtype = addressable(parts[0].dtype());
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) shape[axis] += part.shape()[axis];
  RawBuffer result(dtype, shape);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const int64_t size = part.shape()[axis];
    copyWindow(part.to(dtype).bytes().data(), Window::whole(part.shape()), result.bytes(),
               Window::whole(shape).slice(axis, start, size), sizeOf(dtype));
    start += size;
  }
  return result.finish().to(parts[0].dtype());
}

}  // namespace milane::ir
