// The constants that a tensor is scaled or shifted by, and arithmetic on them.
#pragma once

#include <optional>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "ir/operation.h"
#include "ir/tensor/elements.h"
#include "ir/tensor/half.h"
#include "passes/vocabulary.h"

namespace milane::passes {

// Any float program may be lowered to fp16 later, so new constants keep to its range.
/// Doubles that broadcast against some tensor. They have size 1 along every axis where they do not
/// vary, however the program wrote them.
class Coefficients {
 public:
  /// Anything larger is data, and not worth reading.
  static constexpr int64_t mostElements = 1 << 18;

  Coefficients(double number) : Coefficients(scalarTensor(DType::fp64, number)) {}

  /// Nothing unless `value` is a plain, finite constant that broadcasts to `shape` without growing
  /// it.
  static std::optional<Coefficients> of(const Value& value, Ints shape);
  /// The same for a parameter, such as a bias, that has only `axes` of `shape`. Null is `absent`.
  static std::optional<Coefficients> over(const Value* value, double absent, Ints shape, Ints axes);

  const Shape& shape() const { return values_.shape(); }
  /// The one number, if they vary along no axis.
  std::optional<double> number() const;
  bool is(double wanted) const { return number() == wanted; }
  /// The axes along which they vary, in a tensor of rank `rank`.
  Shape axes(int64_t rank) const;
  bool varyOnlyAlong(Ints allowed, int64_t rank) const;

  /// No magnitude is above `limit`, or NaN.
  bool areWithin(double limit) const;
  /// Each is 0 or a normal fp16 number, so that it keeps its precision as a factor.
  bool areNormalHalves() const;

  /// The reverse of `over`. The sizes of `axes` are known, and they vary along no other.
  Tensor spread(Ints shape, Ints axes, DType dtype) const;
  Tensor to(DType dtype) const { return values_.to(dtype); }
  /// Those that do to the operand of a transpose or regrouping what these do to its result.
  std::optional<Coefficients> before(const Operation& mover) const;

  Coefficients map(llvm::function_ref<double(double)> function) const;
  Coefficients reciprocal() const;
  friend Coefficients operator+(const Coefficients& a, const Coefficients& b);
  friend Coefficients operator*(const Coefficients& a, const Coefficients& b);

 private:
  explicit Coefficients(const Tensor& tensor);
  static std::optional<Coefficients> read(const Value& value, const Shape& shape);
  Tensor withRank(int64_t rank) const;

  Elements<double> elements() const { return Elements<double>(values_); }

  Tensor values_;
};

}  // namespace milane::passes
