#include "runtime/coreml/multi_array.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/tensor/dtype.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/strided.h"
#include "runtime/ane/errors.h"
#include "runtime/coreml/borrow.h"
#include "support/on_exit.h"

namespace milane::coreml {
namespace {

struct ArrayType {
  std::int64_t code;
  DType dtype;
};

constexpr ArrayType arrayTypes[] = {{0x10010, fp16},
                                    {0x10020, fp32},
                                    {0x10040, DType::fp64},
                                    {0x20008, DType::int8},
                                    {0x20020, int32}};

/// 'L00h', which is kCVPixelFormatType_OneComponent16Half.
constexpr std::uint32_t halfPixelFormat = 0x4C303068;
constexpr std::uint64_t pixelsForWriting = 0;
constexpr std::uint64_t pixelsForReading = 1;

Shape sizesIn(const Api& api, Id numbers) {
  Shape sizes;
  for (Id number : api.foundation.elements(numbers).value_or(std::vector<Id>()))
    sizes.push_back(api.foundation.integer(number).value_or(-1));
  return sizes;
}

DType dtypeOfArray(const Api& api, Id array) {
  const std::int64_t code = api.typeOf(array);
  if (const std::optional<DType> dtype = dtypeOfCode(code)) return *dtype;
  ane::failDevice({}, "Core ML gave an array of the unknown data type {:#x}", code);
}

/// Where an array's elements are, once it is sure that `bytes` hold them all.
ir::Window checkedWindow(Shape shape, Shape strides, DType dtype, std::int64_t bytes) {
  const auto isNegative = [](std::int64_t size) { return size < 0; };
  bool fits = shape.size() == strides.size() && std::ranges::none_of(shape, isNegative) &&
              std::ranges::none_of(strides, isNegative);
  if (const std::int64_t count = fits ? ir::elementCount(shape) : 0; count > 0)
    fits = ir::byteSize(dtype, ir::offsetOf(count - 1, shape, strides) + 1) <= bytes;
  if (fits) return {std::move(shape), std::move(strides)};
  ane::failDevice({}, "Core ML gave an array of {} {} with the strides {}, in only {} bytes", dtype,
                  ir::shapeText(shape), ir::shapeText(strides), bytes);
}

Tensor gatherFrom(const void* memory, const ir::Window& window, DType dtype) {
  ir::RawBuffer dense(dtype, window.shape);
  ir::copyWindow(static_cast<const std::byte*>(memory), window, dense.bytes(),
                 ir::Window::whole(window.shape), ir::byteSize(dtype, 1));
  return dense.finish();
}

void scatterInto(void* memory, const ir::Window& window, DType dtype, const Tensor& value) {
  if (value.size() != ir::elementCount(window.shape)) {
    ane::failDevice({}, "Core ML's array of shape {} cannot take a tensor of shape {}",
                    ir::shapeText(window.shape), ir::shapeText(value.shape()));
  }
  const Tensor converted = value.to(dtype);
  ir::copyWindow(converted.bytes().data(), ir::Window::whole(window.shape),
                 static_cast<std::byte*>(memory), window, ir::byteSize(dtype, 1));
}

/// The width is the last axis, and the height is all the others.
Shape heightAndWidth(const Shape& shape) {
  if (shape.empty()) return {1, 1};
  return {ir::elementCount(ir::Ints(shape).first(shape.size() - 1)), shape.back()};
}

void withLockedPixels(const Api& api, Pixels pixels, const Shape& shape, std::uint64_t purpose,
                      llvm::function_ref<void(void*, const ir::Window&)> use) {
  if (const std::int32_t status = api.lockPixels(pixels, purpose))
    ane::failDevice({}, "cannot lock a pixel buffer: Core Video's error is {}", status);
  const OnExit unlock([&] { api.unlockPixels(pixels, purpose); });
  const auto rowStride = static_cast<std::int64_t>(api.rowBytesOf(pixels)) / ir::byteSize(fp16, 1);
  use(api.addressOf(pixels), {heightAndWidth(shape), {rowStride, 1}});
}

/// Nil if Core Video makes no such buffer.
Id makeArrayOnPixels(const Api& api, const Shape& shape, Id sizes) {
  const ane::Foundation& foundation = api.foundation;
  Id attributes = foundation.dictionary(
      {{foundation.text(api.surfaceKey).value_or(""), foundation.dictionary()}});
  const Shape extents = heightAndWidth(shape);
  Pixels pixels = nullptr;
  if (api.makePixels(nullptr, extents[1], extents[0], halfPixelFormat, attributes, &pixels) != 0)
    return nullptr;
  const OnExit release([&] { api.releasePixels(pixels); });
  return foundation.autoreleased(
      api.initArrayOnPixels(foundation.allocate(api.array), pixels, sizes));
}

Id makeArray(const Api& api, DType dtype, const Shape& shape) {
  const ane::Foundation& foundation = api.foundation;
  std::vector<Id> numbers;
  for (const std::int64_t size : shape.empty() ? Shape{1} : shape)
    numbers.push_back(foundation.number(size));
  Id sizes = foundation.array(numbers);
  if (Id array = dtype == fp16 ? makeArrayOnPixels(api, shape, sizes) : nullptr) return array;

  const auto* type = std::ranges::find(arrayTypes, dtype, &ArrayType::dtype);
  if (type == std::end(arrayTypes)) ane::failDevice({}, "Core ML has no arrays of {}", dtype);
  Id error = nullptr;
  Id array = api.initArray(foundation.allocate(api.array), sizes, type->code, &error);
  if (!array) failWith(api, error, {}, "make an array for");
  return foundation.autoreleased(array);
}

}  // namespace

std::optional<DType> dtypeOfCode(std::int64_t code) {
  const auto* type = std::ranges::find(arrayTypes, code, &ArrayType::code);
  if (type == std::end(arrayTypes)) return std::nullopt;
  return type->dtype;
}

Tensor readArray(const Api& api, Id array) {
  const DType dtype = dtypeOfArray(api, array);
  Tensor value;
  borrow<const void*, std::int64_t>(
      api, [&](BlockRef block) { api.lendBytes(array, block); },
      [&](const void* memory, std::int64_t bytes) {
        const ir::Window window = checkedWindow(sizesIn(api, api.shapeOf(array)),
                                                sizesIn(api, api.stridesOf(array)), dtype, bytes);
        value = gatherFrom(memory, window, dtype);
      });
  return value;
}

void writeArray(const Api& api, Id array, const Tensor& value) {
  const DType dtype = dtypeOfArray(api, array);
  const Shape shape = sizesIn(api, api.shapeOf(array));
  // The array may move to other memory for this, so only the block's strides count.
  borrow<void*, std::int64_t, Id>(
      api, [&](BlockRef block) { api.lendMutableBytes(array, block); },
      [&](void* memory, std::int64_t bytes, Id strides) {
        scatterInto(memory, checkedWindow(shape, sizesIn(api, strides), dtype, bytes), dtype,
                    value);
      });
}

OwnArray::OwnArray(const Api& api, DType dtype, const Shape& shape)
    : api_(api),
      shape_(shape),
      array_(api.runtime, makeArray(api, dtype, shape)),
      pixels_(api.pixelsOf(array_.get())) {}

bool OwnArray::sharesPixelsWith(Id other) const {
  return pixels_ && api_.pixelsOf(other) == pixels_;
}

Tensor OwnArray::read() const {
  if (!pixels_) return readArray(api_, get()).reshaped(shape_);
  Tensor value;
  withLockedPixels(api_, pixels_, shape_, pixelsForReading,
                   [&](const void* memory, const ir::Window& window) {
                     value = gatherFrom(memory, window, fp16);
                   });
  return value.reshaped(shape_);
}

void OwnArray::write(const Tensor& value) const {
  if (!pixels_) return writeArray(api_, get(), value);
  withLockedPixels(
      api_, pixels_, shape_, pixelsForWriting,
      [&](void* memory, const ir::Window& window) { scatterInto(memory, window, fp16, value); });
}

}  // namespace milane::coreml
