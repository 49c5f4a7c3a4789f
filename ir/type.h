// MIL's types.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/tensor/dtype.h"
#include "ir/tensor/shape.h"

namespace milane::ir {

/// Versions of the text format. 1.0 spells a scalar's type `tensor<T, []>`, and 1.3 spells it `T`.
enum class Version : std::uint8_t { v1_0, v1_3 };

enum class TypeKind : std::uint8_t { tensor, state, buffer, pixelBuffer, list, dict, tuple };

/// A type, by value. A scalar is a tensor of rank 0.
class Type {
 public:
  /// The element type and shape of a tensor, or of the tensor that a state or buffer holds, or of a
  /// list's elements.
  DType dtype = DType::fp32;
  Shape shape;

  Type() = default;
  /// `tensor<dtype, shape>`.
  Type(DType dtype, Shape shape) : dtype(dtype), shape(std::move(shape)) {}

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  static Type state(Type tensor);
  /// `tensor_buffer`. Strides are in elements.
  static Type buffer(Type tensor, Shape strides, Shape interleave);
  static Type pixelBuffer(std::string format, Shape shape);
  /// `length` may be unknownSize.
  static Type list(Type element, int64_t length);
  static Type dict(Type key, Type value);
  static Type tuple(std::vector<Type> members);

  TypeKind kind() const { return kind_; }
  bool isTensor() const { return kind_ == TypeKind::tensor; }
  int64_t rank() const { return rankOf(shape); }
  /// The plain tensor type with this dtype and shape.
  Type tensor() const { return {dtype, shape}; }

  /// A list's element type, a dict's key and value types, or a tuple's members.
  const std::vector<Type>& members() const;
  int64_t listLength() const;
  const Shape& strides() const;
  const Shape& interleave() const;
  const std::string& pixelFormat() const;

  /// Appends MIL's spelling.
  void print(std::string& out, Version version) const;
  std::string text() const;

  bool operator==(const Type& other) const;

 private:
  struct Detail;
  Type(TypeKind kind, Type base, Detail detail);
  const Detail& detail() const;

  TypeKind kind_ = TypeKind::tensor;
  std::shared_ptr<const Detail> detail_;  // Null for tensors and states.
};

using Types = std::vector<Type>;

/// Equal wherever both sizes are known. Lists grow, so their lengths are not compared.
bool compatible(const Type& a, const Type& b);

}  // namespace milane::ir

template <>
struct fmt::formatter<milane::ir::Type> : formatter<string_view> {
  auto format(const milane::ir::Type& type, format_context& context) const {
    return formatter<string_view>::format(type.text(), context);
  }
};
