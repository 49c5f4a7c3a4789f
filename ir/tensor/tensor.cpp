#include "milane/tensor.h"

#include <bit>

#include "ir/tensor/deferred.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/kernels/convert.h"
#include "ir/tensor/pool.h"
#include "support/diagnostics.h"
#include "support/parallel.h"

namespace milane {

using namespace ir;

static_assert(std::endian::native == std::endian::little, "MIL's files are little-endian");

Tensor Tensor::view(DType dtype, Shape shape, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  const int64_t count = checkedElementCount(shape);
  const bool fits = dtype == DType::string ? std::ranges::count(bytes, std::byte{0}) == count &&
                                                 (bytes.empty() || bytes.back() == std::byte{0})
                                           : std::ssize(bytes) == byteSize(dtype, count);
  if (!fits) {
    fail({}, Code::badTensor, "{} {} has {}, but {} of data were given", dtype, shapeText(shape),
         countOf(count, "element"), countOf(std::ssize(bytes), "byte"));
  }
  const int alignment = std::max(bitWidth(dtype) / 8, 1);
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment != 0)
    return RawBuffer(dtype, std::move(shape), bytes).finish();
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.shape_ = std::move(shape);
  tensor.bytes_ = bytes;
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  if (dtype != DType::string) return RawBuffer(dtype, std::move(shape)).finish();
  const std::vector<std::string> empty(checkedElementCount(shape));
  return stringTensor(std::move(shape), empty);
}

int64_t Tensor::size() const { return elementCount(shape_); }

Tensor Tensor::reshaped(Shape shape) const {
  if (checkedElementCount(shape) != size()) {
    fail({}, Code::badTensor, "cannot reshape {} to {}", shapeText(shape_), shapeText(shape));
  }
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

std::span<const std::byte> Tensor::computedBytes() const { return Deferred::kept(*this).bytes(); }

Tensor Tensor::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (dtype == DType::string || dtype_ == DType::string) {
    fail({}, Code::badTensor, "cannot convert {} to {}", dtype_, dtype);
  }
  if (deferred_) return Deferred::converted(*this, dtype);
  RawBuffer result(dtype, shape_, Unfilled{});
  // A range starts on a whole byte in any type.
  parallelRanges(size(), 4 * elementsPerTask, [&](int64_t first, int64_t last) {
    convertElements(dtype_, bytes_.data() + byteSize(dtype_, first), dtype,
                    result.bytes() + byteSize(dtype, first), last - first);
  });
  return result.finish();
}

bool operator==(const Tensor& a, const Tensor& b) {
  return a.shape_ == b.shape_ && haveSameElements(a, b);
}

}  // namespace milane
