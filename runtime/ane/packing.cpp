#include "runtime/ane/packing.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "ir/tensor/dtype.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/convert.h"
#include "ir/tensor/kernels/vectors.h"

namespace milane::ane {
namespace {

using std::int64_t;

/// Elements of one channel that are converted at a time. All lanes together stay in the L1 cache.
constexpr int64_t chunk = 512;
constexpr int64_t mostLanes = 8;
constexpr int64_t scratchBytes = mostLanes * chunk * 2;
constexpr int64_t longestShortRow = 256;

/// Copies `count` pixels between `lanes`, which holds each channel's elements `gap` apart, and
/// `pixels`, which holds them side by side. With the factor a constant, the loop is vectorised.
template <bool Packs, class Word, int64_t Factor>
[[gnu::always_inline]] inline void weaveLoop(Word* __restrict lanes, int64_t gap,
                                             Word* __restrict pixels, int64_t count) {
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep  // The lanes do not overlap.
#endif
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t lane = 0; lane < Factor; ++lane) {
      if constexpr (Packs) {
        pixels[i * Factor + lane] = lanes[lane * gap + i];
      } else {
        lanes[lane * gap + i] = pixels[i * Factor + lane];
      }
    }
  }
}

#if defined(__x86_64__)
template <bool Packs, class Word, int64_t Factor>
[[gnu::target("avx2")]] void weaveWide(Word* lanes, int64_t gap, Word* pixels, int64_t count) {
  weaveLoop<Packs, Word, Factor>(lanes, gap, pixels, count);
}
#endif

template <bool Packs, class Word, int64_t Factor>
void weave(std::byte* lanes, int64_t gap, std::byte* pixels, int64_t count) {
  auto* const apart = reinterpret_cast<Word*>(lanes);
  auto* const together = reinterpret_cast<Word*>(pixels);
#if defined(__x86_64__)
  if (ir::bestVectors() >= ir::Vectors::avx2)
    return weaveWide<Packs, Word, Factor>(apart, gap, together, count);
#endif
  weaveLoop<Packs, Word, Factor>(apart, gap, together, count);
}

/// Moves every element between a dense tensor and a port, in the direction that `Packs` says.
template <bool Packs>
class Transfer {
 public:
  Transfer(const std::byte* dense, DType denseType, const target::PortLayout& layout,
           DType portType)
      : dense_(const_cast<std::byte*>(dense)),
        denseType_(denseType),
        denseSize_(ir::byteSize(denseType, 1)),
        // The device may write any non-zero byte for true.
        portType_(!Packs && portType == boolean ? DType::uint8 : portType),
        layout_(layout) {}

  void run(const std::byte* port) const {
    std::byte* const memory = const_cast<std::byte*>(port);
    layout_.interleave == 1 ? runPlanar(memory) : runInterleaved(memory);
  }

 private:
  struct Axis {
    int64_t size, stride;
  };

  void runPlanar(std::byte* memory) const {
    // Innermost first. An axis that follows on from the last one with no gap is merged with it.
    const target::PortLayout& l = layout_;
    std::array<Axis, 5> axes;
    axes.fill({1, 0});
    Axis* last = &(axes[0] = {l.width, l.elementSize});
    for (const Axis axis : {Axis{l.height, l.rowStride}, Axis{l.depth, l.depthStride},
                            Axis{l.channels, l.planeStride}, Axis{l.batches, l.batchStride}}) {
      if (axis.size == 1 || axis.stride == last->size * last->stride) {
        last->size *= axis.size;
      } else {
        *++last = axis;
      }
    }
    std::byte* dense = dense_;
    for (int64_t i = 0; i < axes[4].size; ++i) {
      for (int64_t j = 0; j < axes[3].size; ++j) {
        for (int64_t k = 0; k < axes[2].size; ++k) {
          moveRows(dense, memory + i * axes[4].stride + j * axes[3].stride + k * axes[2].stride,
                   axes[0].size, axes[1]);
          dense += axes[1].size * axes[0].size * denseSize_;
        }
      }
    }
  }

  /// Short rows are converted many at a time, since a call for each would cost more than the copy.
  void moveRows(std::byte* dense, std::byte* memory, int64_t width, Axis rows) const {
    const int64_t rowBytes = width * layout_.elementSize;
    if (denseType_ == portType_) return copyRows(dense, memory, rowBytes, rows);
    alignas(64) std::byte scratch[scratchBytes];
    const int64_t batch = rowBytes > longestShortRow ? 1 : scratchBytes / rowBytes;
    for (int64_t first = 0; first < rows.size; first += batch) {
      const int64_t count = std::min(batch, rows.size - first);
      std::byte* const from = dense + first * width * denseSize_;
      std::byte* const row = memory + first * rows.stride;
      if (!Packs && batch > 1) copyRows(scratch, row, rowBytes, {count, rows.stride});
      convert(from, batch > 1 ? scratch : row, count * width);
      if (Packs && batch > 1) copyRows(scratch, row, rowBytes, {count, rows.stride});
    }
  }

  /// Between rows that lie end to end in `dense`, and the port's.
  static void copyRows(std::byte* dense, std::byte* memory, int64_t rowBytes, Axis rows) {
    const auto copyEach = [&](auto bytes) {
      for (int64_t i = 0; i < rows.size; ++i, dense += bytes, memory += rows.stride) {
        std::memcpy(Packs ? memory : dense, Packs ? dense : memory, bytes);
      }
    };
    // One fp16 element is common, and with its size a constant it takes one instruction.
    rowBytes == 2 ? copyEach(std::integral_constant<int64_t, 2>()) : copyEach(rowBytes);
  }

  void runInterleaved(std::byte* memory) const {
    const target::PortLayout& l = layout_;
    for (int64_t n = 0; n < l.batches; ++n) {
      for (int64_t c = 0; c < l.channels; c += l.interleave) {
        std::byte* dense =
            dense_ + (n * l.channels + c) * l.depth * l.height * l.width * denseSize_;
        std::byte* const plane = memory + n * l.batchStride + c / l.interleave * l.planeStride;
        for (int64_t d = 0; d < l.depth; ++d) {
          for (int64_t h = 0; h < l.height; ++h, dense += l.width * denseSize_) {
            weaveRow(dense, plane + d * l.depthStride + h * l.rowStride,
                     std::min(l.interleave, l.channels - c));
          }
        }
      }
    }
  }

  void convert(std::byte* dense, std::byte* port, int64_t count) const {
    if constexpr (Packs) {
      ir::convertElements(denseType_, dense, portType_, port, count);
    } else {
      ir::convertElements(portType_, port, denseType_, dense, count);
    }
  }

  /// `dense` is in the first of `channels` channels.
  void weaveRow(std::byte* dense, std::byte* row, int64_t channels) const {
    const target::PortLayout& l = layout_;
    const int64_t size = l.elementSize;
    const int64_t channelBytes = l.depth * l.height * l.width * denseSize_;
    const auto weaver = size == 2 && channels == l.interleave ? weaverFor(l.interleave) : nullptr;
    if (weaver && denseType_ == portType_) return weaver(dense, channelBytes / size, row, l.width);
    for (int64_t first = 0; first < l.width; first += chunk) {
      alignas(64) std::byte lanes[scratchBytes];
      const int64_t count = std::min(chunk, l.width - first);
      std::byte* const pixels = row + first * l.interleave * size;
      if (weaver && !Packs) weaver(lanes, chunk, pixels, count);
      for (int64_t lane = 0; lane < channels; ++lane) {
        std::byte* const channel = dense + lane * channelBytes + first * denseSize_;
        if (weaver) {
          convert(channel, lanes + lane * chunk * size, count);
        } else {
          moveRows(channel, pixels + lane * size, 1, {count, l.interleave * size});
        }
      }
      if (weaver && Packs) weaver(lanes, chunk, pixels, count);
    }
  }

  using Weaver = void (*)(std::byte*, int64_t, std::byte*, int64_t);
  static Weaver weaverFor(int64_t factor) {
    switch (factor) {
      case 2: return weave<Packs, std::uint16_t, 2>;
      case 3: return weave<Packs, std::uint16_t, 3>;
      case 4: return weave<Packs, std::uint16_t, 4>;
      case mostLanes: return weave<Packs, std::uint16_t, mostLanes>;
      default: return nullptr;
    }
  }

  std::byte* dense_;
  DType denseType_;
  int64_t denseSize_;
  DType portType_;
  const target::PortLayout& layout_;
};

}  // namespace

void packFrom(const std::byte* dense, DType denseType, const target::PortLayout& layout,
              DType portType, std::byte* memory) {
  Transfer<true>(dense, denseType, layout, portType).run(memory);
}

void unpackInto(const std::byte* memory, DType portType, const target::PortLayout& layout,
                DType denseType, std::byte* dense) {
  Transfer<false>(dense, denseType, layout, portType).run(memory);
}

void pack(const Tensor& value, DType dtype, const target::PortLayout& layout, std::byte* memory) {
  if (ir::bitWidth(value.dtype()) % 8 != 0) return pack(value.to(dtype), dtype, layout, memory);
  packFrom(value.bytes().data(), value.dtype(), layout, dtype, memory);
}

}  // namespace milane::ane
