#include "runtime/ane/packing.h"

#include <algorithm>

#include "ir/elements.h"
#include "ir/kernels/convert.h"
#include "ir/kernels/strided.h"

namespace milane::ane {
namespace {

using codegen::PortLayout;
using std::int64_t;

/// The channels `lane`, `lane + interleave`, ..., which have the same place in each plane's pixels.
/// With no interleaving, lane 0 is the whole tensor.
struct Lane {
  Lane(const PortLayout& layout, int64_t lane) : dense(ir::Window::whole(layout.extents())) {
    const int64_t count = (layout.channels - lane + layout.interleave - 1) / layout.interleave;
    dense.slice(/*axis=*/1, lane, count, layout.interleave);
    const int64_t size = layout.elementSize;
    padded = {dense.shape,
              {layout.batchStride / size, layout.planeStride / size, layout.depthStride / size,
               layout.rowStride / size, layout.interleave},
              lane};
  }

  ir::Window dense;
  ir::Window padded;
};

int64_t laneCount(const PortLayout& layout) { return std::min(layout.interleave, layout.channels); }

/// Converts straight into the port, with no copy in between. Its rows are contiguous.
void convertRows(const Tensor& value, DType dtype, const PortLayout& layout, std::byte* memory) {
  const Lane all(layout, 0);
  const int64_t sourceSize = ir::byteSize(value.dtype(), 1);
  ir::forEachRow(all.dense.shape, all.dense.strides, all.padded.strides,
                 [&](int64_t from, int64_t to, int64_t length, int64_t, int64_t) {
                   ir::convertElements(value.dtype(), value.bytes().data() + from * sourceSize,
                                       dtype, memory + to * layout.elementSize, length);
                 });
}

}  // namespace

void pack(const Tensor& value, DType dtype, const PortLayout& layout, std::byte* memory) {
  const bool hasRows = layout.interleave == 1 && layout.width > 1;
  if (hasRows && value.dtype() == fp32) return convertRows(value, dtype, layout, memory);
  const Tensor converted = value.to(dtype);
  for (int64_t index = 0; index < laneCount(layout); ++index) {
    const Lane lane(layout, index);
    ir::copyWindow(converted.bytes().data(), lane.dense, memory, lane.padded, layout.elementSize);
  }
}

Tensor unpack(const std::byte* memory, const PortLayout& layout, DType dtype, Shape shape) {
  // The device may write any non-zero byte for true.
  ir::RawBuffer result(dtype == boolean ? DType::uint8 : dtype, std::move(shape));
  for (int64_t index = 0; index < laneCount(layout); ++index) {
    const Lane lane(layout, index);
    ir::copyWindow(memory, lane.padded, result.bytes(), lane.dense, layout.elementSize);
  }
  return result.finish().to(dtype);
}

}  // namespace milane::ane
