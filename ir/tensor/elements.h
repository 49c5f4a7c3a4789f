// Reading the elements of a Tensor, and filling a new one.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor/dtype.h"
#include "ir/tensor/shape.h"
#include "milane/tensor.h"

namespace milane::ir {

/// The element count of a tensor of `shape`. Throws Error if it is unknown or beyond the limits.
int64_t checkedElementCount(Ints shape);

/// A tensor's elements as `T`. Copies only if they are stored as something else.
template <class T>
class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : tensor_(tensor.to(dtypeOf<T>)), bytes_(tensor_.bytes()) {}

  const Shape& shape() const { return tensor_.shape(); }
  int64_t size() const { return static_cast<int64_t>(bytes_.size() / sizeof(T)); }
  const T* data() const { return reinterpret_cast<const T*>(bytes_.data()); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  T operator[](int64_t index) const { return data()[index]; }

 private:
  Tensor tensor_;
  std::span<const std::byte> bytes_;
};

/// Spares a buffer its zeroing. Every element must then be written.
struct Unfilled {};

/// Zeroed memory that becomes a Tensor once it is filled. Not for strings.
class RawBuffer {
 public:
  RawBuffer(DType dtype, Shape shape);
  RawBuffer(DType dtype, Shape shape, Unfilled);
  /// It starts as a copy of `bytes`, which are as many as it holds.
  RawBuffer(DType dtype, Shape shape, std::span<const std::byte> bytes);
  explicit RawBuffer(const Tensor& start)
      : RawBuffer(start.dtype(), start.shape(), start.bytes()) {}

  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  std::byte* bytes() { return memory_.get(); }
  /// Gives the memory up.
  Tensor finish();

 private:
  void allocate(bool isZeroed);

  DType dtype_;
  Shape shape_;
  int64_t size_;
  std::shared_ptr<std::byte> memory_;
};

template <class T>
class Buffer : public RawBuffer {
 public:
  explicit Buffer(Shape shape) : RawBuffer(dtypeOf<T>, std::move(shape)) {}
  Buffer(Shape shape, Unfilled) : RawBuffer(dtypeOf<T>, std::move(shape), Unfilled{}) {}

  T* data() { return reinterpret_cast<T*>(bytes()); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  T& operator[](int64_t index) { return data()[index]; }
};

/// `value` as a scalar of a numeric or bool `dtype`.
Tensor scalarTensor(DType dtype, double value);
/// An int32 vector. Throws Error if a value does not fit.
Tensor intsTensor(Ints values);
Tensor stringTensor(std::string_view text);
Tensor stringTensor(Shape shape, std::span<const std::string> texts);

/// The first element that `dtype` cannot hold: a finite one that would overflow a float type, or
/// any that an integer type or bool would change. Neither type is string.
std::optional<double> firstMisfit(const Tensor& tensor, DType dtype);

/// The elements of a string tensor. They live as long as its data.
std::vector<std::string_view> stringsOf(const Tensor& tensor);

}  // namespace milane::ir
