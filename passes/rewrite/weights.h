// Constants that may be stored compressed.
#pragma once

#include "ir/op_builder.h"

namespace milane::passes {

/// A box of a tensor, with its axes in a new order.
struct View {
  /// In `order`, an axis of size 1 that the tensor does not have.
  static constexpr int64_t newAxis = -1;

  /// For each axis of the tensor, where the box starts and how long it is.
  Shape first, count;
  /// For each axis of the result, an axis of the tensor. Those left out have a `count` of 1.
  Shape order;

  static View whole(const Shape& shape);
  /// A reshape from one shape to another that differs only in axes of size 1.
  static View movingUnits(const Shape& from, const Shape& to);

  Shape shape() const;
};

/// A `transpose` of `value`, and a `reshape` that only adds or drops axes of size 1, cost nothing
/// at run time: `simplify` folds them into it, and it stays as compressed as it is.
bool canRearrange(const ir::Value& value);

/// `value` is a weight, and `view` cuts through none of its blocks or palette entries.
bool canRearrange(const ir::Value& value, const View& view);

/// A weight that holds `view` of `value`, stored in the same way. `canRearrange` must allow it.
ir::Value* rearrange(ir::Value& value, const View& view, ir::OpBuilder& builder);

/// The bytes of `x` as a uint8 vector, which is how ios16 takes elements of a few bits.
inline Tensor rawBytesOf(const Tensor& x) {
  return Tensor::view(DType::uint8, {std::ssize(x.bytes())}, x.bytes(),
                      std::make_shared<Tensor>(x));
}

}  // namespace milane::passes
