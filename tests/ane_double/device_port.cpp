#include "device_port.h"

#include <cstring>

#include "faults.h"
#include "ir/tensor/elements.h"
#include "refusals.h"
#include "support/limits.h"

namespace milane::test {

using std::int64_t;

DevicePort::DevicePort(std::string name, std::string symbol, const ir::Type& type)
    : name_(std::move(name)),
      symbol_(std::move(symbol)),
      type_(type),
      elementSize_(type.dtype == int32  ? 4
                   : type.dtype == fp16 ? 2
                                        : 1) {
  const auto require = [&](bool holds) {
    if (!holds) throw Unsupported(fmt::format("'{}' is {}: no port is laid out so", name_, type));
  };
  // MIL's axes fill these from the last, and only rank 5 has a depth.
  const std::array<Axis, 5> places =
      type.rank() == 5 ? std::array{w, h, d, c, n} : std::array{w, h, c, n, d};
  std::array<int64_t, 5> given{};
  for (int64_t back = 0; back < type.rank(); ++back) {
    const int64_t axis = type.rank() - 1 - back;
    extents_[places[back]] = type.shape[axis];
    if (type.kind() != ir::TypeKind::buffer) continue;
    const int64_t stride = type.strides().at(axis);
    const int64_t factor = type.interleave().at(axis);
    require(stride >= 1 && stride <= limits::elements);
    require(factor == 1 || (places[back] == c && ((factor >= 2 && factor <= 4) || factor == 8)));
    given[places[back]] = stride * elementSize_;
    interleave_ *= factor;
  }

  const int64_t alignment = faultNumber("row-alignment", 64);
  strides_[w] = interleave_ * elementSize_;
  require(given[w] == 0 || given[w] == strides_[w]);
  // A recorded port has its channels inside its depth. A buffer's strides go in the axes' order.
  const bool isBuffer = type.kind() == ir::TypeKind::buffer;
  Axis inner = w;
  for (const Axis axis : {h, isBuffer ? d : c, isBuffer ? c : d, n}) {
    const int64_t least =
        ir::multiplySizes(inner == c ? planeCount() : extents_[inner], strides_[inner]);
    inner = axis;
    require(least <= limits::elements);
    strides_[axis] =
        given[axis] != 0 ? given[axis] : (least + alignment - 1) / alignment * alignment;
    require(strides_[axis] >= least && strides_[axis] % 64 == 0);
  }
  require(ir::multiplySizes(extents_[n], strides_[n]) <= limits::elements);
}

std::string DevicePort::describe() const {
  if (isParameter()) return fmt::format(R"({{"Name": "{}", "Type": "Int32"}})", symbol_);
  const char* typeName = type_.dtype == fp16          ? "Float16"
                         : type_.dtype == DType::int8 ? "Int8"
                                                      : "UInt8";
  // With one slice, a recorded model gives the stride of a whole batch as that of depth.
  const int64_t depthStride = extents_[d] == 1 ? strides_[n] : strides_[d];
  return fmt::format(
      R"({{"Name": "{}", {} "Type": "{}",
           "Batches": {}, "Channels": {}, "Depth": {}, "Height": {}, "Width": {},
           "BatchStride": {}, "PlaneStride": {}, "DepthStride": {}, "RowStride": {},
           "PlaneCount": {}, "Interleave": {}}})",
      symbol_, isState() ? "" : fmt::format(R"("Symbol": "{}",)", symbol_), typeName, extents_[n],
      extents_[c], extents_[d], extents_[h], extents_[w], strides_[n], strides_[c], depthStride,
      strides_[h], planeCount(), interleave_);
}

int64_t DevicePort::offsetOf(int64_t position) const {
  int64_t offset = 0;
  for (int axis = w; axis >= n; --axis) {
    const int64_t index = position % extents_[axis];
    position /= extents_[axis];
    offset += axis == c ? index / interleave_ * strides_[c] + index % interleave_ * elementSize_
                        : index * strides_[axis];
  }
  return offset;
}

Tensor DevicePort::read(const std::byte* memory) const {
  ir::RawBuffer dense(type_.dtype == boolean ? DType::uint8 : type_.dtype, type_.shape);
  for (int64_t i = 0; i < dense.size(); ++i) {
    std::memcpy(dense.bytes() + i * elementSize_, memory + offsetOf(i), elementSize_);
  }
  return dense.finish().to(type_.dtype);
}

void DevicePort::write(const Tensor& value, std::byte* memory) const {
  std::memset(memory, 0xFF, size());
  const std::byte* dense = value.bytes().data();
  for (int64_t i = 0, count = value.size(); i < count; ++i) {
    std::memcpy(memory + offsetOf(i), dense + i * elementSize_, elementSize_);
  }
}

}  // namespace milane::test
