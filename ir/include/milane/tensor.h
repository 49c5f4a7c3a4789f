// Tensors: the constants, inputs and outputs of a program.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "milane/export.h"

namespace milane {
namespace ir {
class Deferred;
}

/// MIL's element types, under MIL's names (`boolean` is `bool`).
enum class DType : std::uint8_t {
  boolean,
  int4,
  int8,
  int16,
  int32,
  int64,
  uint1,
  uint2,
  uint3,
  uint4,
  uint6,
  uint8,
  uint16,
  uint32,
  uint64,
  fp8e4m3fn,
  fp8e5m2,
  bf16,
  fp16,
  fp32,
  fp64,
  string,
};

inline constexpr DType fp16 = DType::fp16;
inline constexpr DType fp32 = DType::fp32;
inline constexpr DType int32 = DType::int32;
inline constexpr DType boolean = DType::boolean;

/// MIL's spelling of `dtype`.
MILANE_API std::string_view toString(DType dtype);

/// The element type that is stored as the C++ type `T`.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
inline constexpr DType dtypeOf = [] {
  using enum DType;
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::fp32 : fp64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? int8 : uint8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? int16 : uint16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? DType::int32 : uint32;
  return std::is_signed_v<T> ? int64 : uint64;
}();

/// Sizes, outermost axis first. A scalar has none.
using Shape = std::vector<std::int64_t>;

/// In the shape of a type, a size that is known only at run time: `?` in MIL.
inline constexpr std::int64_t unknownSize = -1;

/// An immutable, dense, row-major array. Copies share their data.
class MILANE_API Tensor {
 public:
  /// An fp32 tensor of shape [0].
  Tensor() = default;

  /// Copies `values`. Throws Error unless they fill `shape` exactly.
  template <class T>
  Tensor(Shape shape, const std::vector<T>& values) {
    std::shared_ptr<T[]> copy(new T[values.size()]);
    std::copy(values.begin(), values.end(), copy.get());
    const auto bytes = std::as_bytes(std::span(copy.get(), values.size()));
    *this = view(dtypeOf<T>, std::move(shape), bytes, std::move(copy));
  }

  /// Shares `bytes`, which `owner` keeps alive and nobody may change. Elements are little-endian,
  /// those under 8 bits are packed from the lowest bit, and each string ends with a zero byte.
  /// Throws Error unless the bytes fill `shape` exactly.
  static Tensor view(DType dtype, Shape shape, std::span<const std::byte> bytes,
                     std::shared_ptr<const void> owner);

  static Tensor zeros(DType dtype, Shape shape);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  /// The number of elements.
  std::int64_t size() const;
  std::span<const std::byte> bytes() const { return deferred_ ? computedBytes() : bytes_; }

  /// The same elements in another shape of the same size. Shares the data.
  Tensor reshaped(Shape shape) const;

  /// Converts every element. A float result is rounded to nearest, ties to even. A float becomes an
  /// integer by truncation, saturating, with NaN as 0. Integers wrap. Any non-zero value is true.
  Tensor to(DType dtype) const;

  /// The elements, converted to `T` as by `to`.
  template <class T>
  std::vector<T> values() const {
    const Tensor converted = to(dtypeOf<T>);
    const auto* first = reinterpret_cast<const T*>(converted.bytes().data());
    return std::vector<T>(first, first + size());
  }

  /// Same type, shape and bits.
  friend MILANE_API bool operator==(const Tensor& a, const Tensor& b);

 private:
  friend class ir::Deferred;
  std::span<const std::byte> computedBytes() const;

  DType dtype_ = DType::fp32;
  Shape shape_{0};
  std::span<const std::byte> bytes_;
  const ir::Deferred* deferred_ = nullptr;  // In place of `bytes_`.
  std::shared_ptr<const void> owner_;
};

/// Inputs or outputs, by name.
using Tensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace milane
