#include "runtime/buffers.h"

#include <algorithm>
#include <cmath>

#include "ir/ports.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/half.h"
#include "ir/tensor/kernels/convert.h"
#include "runtime/ane/packing.h"
#include "support/diagnostics.h"

namespace milane::runtime {

using namespace ir;

void ValueBuffer::write(const Tensor& value) {
  const bool conforms = value.dtype() == port_.dtype && compatible(value.shape(), port_.shape);
  const Tensor taken =
      conforms ? value
               : conformInputs({&port_, 1}, {{port_.name, value}}, location_).at(port_.name);
  if (narrowing != Narrowing::none) requireInRange(Elements<float>(taken));
  store(taken);
}

void ValueBuffer::requireInRange(std::span<const float> values) const {
  if (narrowing == Narrowing::none) return;
  const bool isMask = narrowing == Narrowing::mask;
  const auto misfits = [=](float value) {
    const float size = isMask ? value : std::abs(value);
    return size >= halfOverflow && size < INFINITY;
  };
  const auto misfit = std::ranges::find_if(values, misfits);
  if (misfit == values.end()) return;
  Diagnostic error =
      makeError(location_, Code::badInput,
                "input '{}' holds {}, but the model reads it as fp16, which stops at 65504",
                port_.name, *misfit);
  error.fix = "compile the model with such inputs, through --inputs";
  fail(std::move(error));
}

void ValueBuffer::requireFloats(std::size_t count, const Shape& shape) const {
  if (!isFloat(port_.dtype)) refuse(fmt::format("is {}, so it takes a Tensor", port_.dtype));
  if (std::cmp_not_equal(count, elementCount(shape))) {
    refuse(fmt::format("has shape {}, which is not {}", shapeText(shape),
                       countOf(static_cast<int64_t>(count), "element")));
  }
}

void ValueBuffer::refuse(std::string_view problem) const {
  fail(location_, Code::badInput, "'{}' {}", port_.name, problem);
}

Tensor HostBuffer::load(DType dtype) const {
  if (value_) return value_->to(dtype);
  if (!isStatic(port().shape)) refuse("has no size until a Tensor is written to it");
  return Tensor::zeros(dtype, port().shape);
}

void HostBuffer::write(std::span<const float> values) {
  requireFloats(values.size(), port().shape);
  requireInRange(values);
  Buffer<float> copy(port().shape);
  std::ranges::copy(values, copy.begin());
  store(copy.finish().to(port().dtype));
}

void HostBuffer::read(std::span<float> values) const {
  const Tensor value = read();
  requireFloats(values.size(), value.shape());
  convertElements(value.dtype(), value.bytes().data(), fp32, std::as_writable_bytes(values).data(),
                  value.size());
}

void HostBuffer::access(const std::function<void(const PortMemory&)>& use) {
  const int64_t bits = bitWidth(port().dtype);
  if (bits == 0 || bits % 8 != 0) refuse(fmt::format("is {}, so it takes a Tensor", port().dtype));
  // Tensors are immutable, and earlier results may share this one.
  const Tensor old = read();
  RawBuffer copy(old);
  Shape strides = denseStrides(old.shape());
  for (int64_t& stride : strides) stride *= bits / 8;
  use({old.dtype(),
       {copy.bytes(), old.bytes().size()},
       old.shape(),
       strides,
       Shape(strides.size(), 1)});
  store(copy.finish());
}

SurfaceBuffer::SurfaceBuffer(Port port, Location location, const ane::LoadedProgram& program,
                             const ane::DevicePort& devicePort)
    : ValueBuffer(std::move(port), std::move(location)),
      device_(devicePort),
      surface_(program.makeSurface(devicePort)) {
  // The axes longer than 1 are the same on both sides, in order, and only they have a stride.
  const target::PortLayout& layout = device_.layout;
  const Shape extents = layout.extents();
  const Shape strides{layout.batchStride, layout.planeStride, layout.depthStride, layout.rowStride,
                      layout.interleave * layout.elementSize};
  std::size_t axis = 0;
  for (const int64_t size : device_.port.shape) {
    while (size != 1 && extents[axis] == 1) ++axis;
    strides_.push_back(size == 1 ? 0 : strides[axis]);
    interleave_.push_back(size != 1 && axis == 1 ? layout.interleave : 1);
    axis += size != 1;
  }
}

void SurfaceBuffer::store(const Tensor& value) {
  if (value.shape() != device_.port.shape) {
    refuse(fmt::format("has shape {}, but the step that takes it needs {}",
                       shapeText(value.shape()), shapeText(device_.port.shape)));
  }
  surface_->write(
      [&](std::byte* memory) { ane::pack(value, device_.port.dtype, device_.layout, memory); });
}

Tensor SurfaceBuffer::load(DType dtype) const {
  RawBuffer dense(dtype, device_.port.shape);
  surface_->read([&](const std::byte* memory) {
    ane::unpackInto(memory, device_.port.dtype, device_.layout, dtype, dense.bytes());
  });
  return dense.finish();
}

void SurfaceBuffer::write(std::span<const float> values) {
  requireFloats(values.size(), device_.port.shape);
  requireInRange(values);
  surface_->write([&](std::byte* memory) {
    ane::packFrom(std::as_bytes(values).data(), fp32, device_.layout, device_.port.dtype, memory);
  });
}

void SurfaceBuffer::read(std::span<float> values) const {
  requireFloats(values.size(), device_.port.shape);
  surface_->read([&](const std::byte* memory) {
    ane::unpackInto(memory, device_.port.dtype, device_.layout, fp32,
                    std::as_writable_bytes(values).data());
  });
}

void SurfaceBuffer::access(const std::function<void(const PortMemory&)>& use) {
  surface_->write([&](std::byte* memory) {
    const auto size = static_cast<std::size_t>(device_.layout.bytes);
    use({device_.port.dtype, {memory, size}, device_.port.shape, strides_, interleave_});
  });
}

}  // namespace milane::runtime
