#include "ir/tensor/elements.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <mutex>

#include <sys/mman.h>

#include "support/diagnostics.h"

namespace milane::ir {
namespace {

/// glibc keeps free memory up to twice the largest block that it has ever freed. With less, each op
/// of a run would fault its pages in anew, which takes a third of the time.
void keepFreedMemory() {
  static std::once_flag once;
  std::call_once(once, [] {
    void* volatile block = std::malloc(16 << 20);
    std::free(block);
  });
}

}  // namespace

int64_t checkedElementCount(Ints shape) {
  if (!isStatic(shape)) fail({}, Code::badTensor, "a tensor cannot have shape {}", intsText(shape));
  if (const auto reason = exceededLimit(shape)) fail({}, Code::limitExceeded, "{}", *reason);
  return elementCount(shape);
}

RawBuffer::RawBuffer(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(checkedElementCount(shape_)) {
  allocate(true);
}

RawBuffer::RawBuffer(DType dtype, Shape shape, Unfilled)
    : dtype_(dtype), shape_(std::move(shape)), size_(checkedElementCount(shape_)) {
  allocate(false);
}

RawBuffer::RawBuffer(DType dtype, Shape shape, std::span<const std::byte> bytes)
    : RawBuffer(dtype, std::move(shape), Unfilled{}) {
  std::ranges::copy(bytes, memory_.get());
}

void RawBuffer::allocate(bool isZeroed) {
  const int64_t size = byteSize(dtype_, size_);
  // Most tensors are axes, sizes or flags, for which one allocation will do.
  struct alignas(std::max_align_t) Small {
    std::byte bytes[32];
  };
  if (size <= int64_t{sizeof(Small)}) {
    auto small = std::make_shared<Small>();
    std::byte* const bytes = small->bytes;
    memory_ = {std::move(small), bytes};
    return;
  }
  if (constexpr int64_t large = 128 << 10; size >= large) keepFreedMemory();
  auto* const bytes = static_cast<std::byte*>(isZeroed ? std::calloc(size, 1) : std::malloc(size));
  if (!bytes) {
    fail({}, Code::cannotRun, "out of memory: {} {} needs {} bytes", dtype_, shapeText(shape_),
         size);
  }
  memory_.reset(bytes, std::free);
#if defined(MADV_HUGEPAGE)
  // Faulting small pages in takes longer than most ops take to fill them.
  constexpr int64_t hugePage = 2 << 20;
  constexpr int64_t smallPage = 4 << 10;
  if (isZeroed || size < hugePage) return;
  const auto slack = static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(bytes) % smallPage);
  madvise(bytes - slack, size + slack, MADV_HUGEPAGE);
#endif
}

Tensor RawBuffer::finish() {
  const std::span<const std::byte> data(memory_.get(), byteSize(dtype_, size_));
  return Tensor::view(dtype_, std::move(shape_), data, std::move(memory_));
}

Tensor scalarTensor(DType dtype, double value) {
  Buffer<double> result({});
  result[0] = value;
  return result.finish().to(dtype);
}

Tensor intsTensor(Ints values) {
  Buffer<std::int32_t> result({rankOf(values)});
  for (int64_t i = 0; i < result.size(); ++i) {
    result[i] = static_cast<std::int32_t>(values[i]);
    if (result[i] != values[i]) fail({}, Code::limitExceeded, "{} does not fit int32", values[i]);
  }
  return result.finish();
}

Tensor stringTensor(std::string_view text) {
  auto owner = std::make_shared<std::string>(text);
  const auto bytes = std::as_bytes(std::span(owner->c_str(), owner->size() + 1));
  return Tensor::view(DType::string, {}, bytes, std::move(owner));
}

Tensor stringTensor(Shape shape, std::span<const std::string> texts) {
  auto owner = std::make_shared<std::string>();
  for (const std::string& text : texts) owner->append(text).push_back('\0');
  const auto bytes = std::as_bytes(std::span(*owner));
  return Tensor::view(DType::string, std::move(shape), bytes, std::move(owner));
}

std::optional<double> firstMisfit(const Tensor& tensor, DType dtype) {
  if (dtype == tensor.dtype()) return std::nullopt;
  const Elements<double> before(tensor);
  const Elements<double> after(tensor.to(dtype));
  for (int64_t i = 0; i < before.size(); ++i) {
    const bool overflows = std::isfinite(before[i]) && !std::isfinite(after[i]);
    if (isFloat(dtype) ? overflows : after[i] != before[i]) return before[i];
  }
  return std::nullopt;
}

std::vector<std::string_view> stringsOf(const Tensor& tensor) {
  std::vector<std::string_view> texts;
  const auto* next = reinterpret_cast<const char*>(tensor.bytes().data());
  for (int64_t i = tensor.size(); i > 0; --i) next += texts.emplace_back(next).size() + 1;
  return texts;
}

}  // namespace milane::ir
