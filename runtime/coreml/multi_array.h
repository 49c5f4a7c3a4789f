// Moving tensors into and out of `MLMultiArray`s, whatever their strides and data type.
//
// Everything needs an AutoreleasePool, and throws DeviceError.
#pragma once

#include <cstdint>
#include <optional>

#include "milane/tensor.h"
#include "runtime/coreml/api.h"

namespace milane::coreml {

/// For an `MLMultiArrayDataType`; nothing if milane does not know it.
std::optional<DType> dtypeOfCode(std::int64_t code);

/// In the array's own type and shape.
Tensor readArray(const Api& api, Id array);
/// `value` has as many elements as the array, and is converted to its type.
void writeArray(const Api& api, Id array, const Tensor& value);

/// An array that milane makes. One of fp16 lies in an IOSurface if the system gives one, so that
/// the Neural Engine needs no copy of it. `api` must outlive it.
class OwnArray {
 public:
  /// A scalar gets one axis. The elements are undefined.
  OwnArray(const Api& api, DType dtype, const Shape& shape);

  Id get() const { return array_.get(); }
  /// As it was asked for.
  const Shape& shape() const { return shape_; }
  /// `other` is this array, or another on the same pixel buffer.
  bool sharesPixelsWith(Id other) const;

  // Core ML refuses a backing whose pixel buffer is locked, and the array's own accessors may leave
  // it so. These two lock and unlock it themselves.
  Tensor read() const;
  void write(const Tensor& value) const;

 private:
  const Api& api_;
  Shape shape_;
  Retained array_;
  /// Null if it has none. The array owns it.
  Pixels pixels_;
};

}  // namespace milane::coreml
