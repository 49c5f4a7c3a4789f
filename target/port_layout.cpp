#include "target/port_layout.h"

#include <algorithm>
#include <array>

#include "support/diagnostics.h"

namespace milane::target {
namespace {

using ir::multiplySizes;
using std::int64_t;

/// The hardware's stride registers have no bits below this.
constexpr int64_t rowAlignment = 64;

constexpr int absent = -1;

/// Which MIL axis each port axis is.
struct Axes {
  int n, c, d, h, w;
};

constexpr std::array<Axes, 6> axesByRank = {{
    {absent, absent, absent, absent, absent},
    {absent, absent, absent, absent, 0},
    {absent, absent, absent, 0, 1},
    {absent, 0, absent, 1, 2},
    {0, 1, absent, 2, 3},
    {0, 1, 2, 3, 4},
}};

int64_t groupsOf(int64_t size, int64_t count) { return count / size + (count % size != 0); }

void require(bool holds, const ir::Type& type, std::string_view condition) {
  if (holds) return;
  fail({}, Code::badType, "a port of the Neural Engine cannot be {}: {}", type, condition);
}

/// The buffer's interleave factor, which only the channel axis may have.
int64_t interleaveOf(const ir::Type& buffer, const Axes& axes) {
  const Shape& factors = buffer.interleave();
  require(ir::rankOf(factors) == buffer.rank() && ir::rankOf(buffer.strides()) == buffer.rank(),
          buffer, "each axis needs one stride and one interleave factor");
  for (int axis = 0; axis < buffer.rank(); ++axis) {
    require(buffer.strides()[axis] >= 1, buffer, "every stride must be known and positive");
    require(axis == axes.c ? factors[axis] >= 1 : factors[axis] == 1, buffer,
            "only channels can be interleaved");
  }
  const int64_t interleave = axes.c == absent ? 1 : factors[axes.c];
  require(axes.w == absent || buffer.strides()[axes.w] == interleave, buffer,
          "the last stride must equal the interleave factor");
  return interleave;
}

/// `interleave` counts only if `type` has channels and is no buffer, which has its own.
PortLayout layOut(const ir::Type& type, int64_t interleave) {
  const bool isBuffer = type.kind() == ir::TypeKind::buffer;
  const int bits = ir::bitWidth(type.dtype);
  require(isBuffer || type.isTensor() || type.kind() == ir::TypeKind::state, type,
          "it must hold a tensor");
  require(ir::isStatic(type.shape), type, "every size must be known");
  require(type.rank() < std::ssize(axesByRank), type, "the rank must be 5 or less");
  require(bits > 0 && bits % 8 == 0, type, "an element must be a whole number of bytes");

  const Axes& axes = axesByRank[type.rank()];
  if (axes.c == absent) interleave = 1;
  const auto extent = [&](int axis) { return axis == absent ? 1 : type.shape[axis]; };
  PortLayout layout{.batches = extent(axes.n),
                    .channels = extent(axes.c),
                    .depth = extent(axes.d),
                    .height = extent(axes.h),
                    .width = extent(axes.w),
                    .interleave = isBuffer ? interleaveOf(type, axes) : interleave,
                    .elementSize = bits / 8};

  const auto stride = [&](int axis, int64_t byDefault) {
    if (!isBuffer || axis == absent) return byDefault;
    return multiplySizes(type.strides()[axis], layout.elementSize);
  };
  const int64_t row =
      multiplySizes(multiplySizes(layout.width, layout.interleave), layout.elementSize);
  const int64_t planes = groupsOf(layout.interleave, layout.channels);
  layout.rowStride = stride(axes.h, multiplySizes(groupsOf(rowAlignment, row), rowAlignment));
  layout.depthStride = stride(axes.d, multiplySizes(layout.height, layout.rowStride));
  layout.planeStride = stride(axes.c, multiplySizes(layout.depth, layout.depthStride));
  layout.batchStride = stride(axes.n, multiplySizes(planes, layout.planeStride));
  layout.bytes = multiplySizes(layout.batches, layout.batchStride);
  return layout;
}

}  // namespace

PortLayout portLayout(const ir::Type& type) {
  PortLayout layout = layOut(type, 1);
  if (type.kind() == ir::TypeKind::buffer) return layout;
  // In the one recorded port, a slice of depth holds every channel.
  layout.planeStride = layout.depthStride;
  layout.depthStride = multiplySizes(layout.channels, layout.planeStride);
  return layout;
}

void checkInterleave(int64_t interleave) {
  if (std::ranges::count(std::array{1, 2, 3, 4, 8}, interleave) > 0) return;
  fail({}, Code::badOption, "the interleave factor must be 1, 2, 3, 4 or 8, but is {}", interleave);
}

ir::Type bufferType(const ir::Type& tensor, int64_t interleave) {
  const PortLayout layout = layOut(tensor, interleave);
  const Axes& axes = axesByRank[tensor.rank()];
  Shape strides(tensor.rank(), layout.interleave);
  for (const auto& [axis, bytes] : {std::pair{axes.n, layout.batchStride},
                                    {axes.c, layout.planeStride},
                                    {axes.d, layout.depthStride},
                                    {axes.h, layout.rowStride}}) {
    if (axis != absent) strides[axis] = bytes / layout.elementSize;
  }
  Shape factors(tensor.rank(), 1);
  if (axes.c != absent) factors[axes.c] = layout.interleave;
  return ir::Type::buffer(tensor, std::move(strides), std::move(factors));
}

}  // namespace milane::target
