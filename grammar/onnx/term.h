// Values in C++ notation, so that an operator reads like its definition.
#pragma once

#include <concepts>
#include <optional>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "ir/op_builder.h"
#include "ir/schema/call.h"

namespace milane::grammar::onnx {

using namespace ir;

class Emitter;
class Term;
using Terms = std::vector<Term>;
using Arguments = std::vector<NamedArgument>;

/// A value, with the means to make more of it. Sizes may be unknown until the program runs: `size`
/// and `sizes` work either way, and are constants where they can be. Everything throws Error.
class Term {
 public:
  /// An input or an output that is left out.
  Term() = default;
  Term(Emitter& emitter, Value* value) : emitter_(&emitter), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  /// A template, so that `x + 1` is never arithmetic on a pointer.
  template <std::derived_from<Value> V>
  operator V*() const {
    return value_;
  }
  Value* operator->() const { return value_; }
  Emitter& emitter() const { return *emitter_; }

  const Shape& shape() const { return value_->shape(); }
  int64_t rank() const { return value_->rank(); }
  DType dtype() const { return value_->dtype(); }
  /// Counted from 0. Fails if there is no such axis.
  int64_t axis(int64_t given) const;
  /// The size of an axis, or `unknownSize`.
  int64_t extent(int64_t given) const { return shape()[axis(given)]; }
  /// Fails if it is unknown.
  int64_t fixedExtent(int64_t given) const;
  /// An int32 [1].
  Term size(int64_t given) const;
  /// An int32 vector, for all the axes or for some.
  Term sizes() const;
  Term sizes(Ints axes) const;
  Term sizes(int64_t first, int64_t end) const;
  /// Its elements, if those are known before the run.
  std::optional<Tensor> known() const;
  /// Of a vector whose length is known.
  PartialInts knownEntries() const;

  /// A scalar of its type.
  Term like(double number) const;
  /// The op on this as `x`.
  Term apply(Op op, Arguments others = {}) const;
  Term cast(DType to) const;
  /// As int32 if it is a bool or a narrower integer, which few of MIL's ops take.
  Term wide() const;
  /// These take one -1. Here a 0 is a size.
  Term reshape(const Shape& to) const;
  Term reshape(const Term& to) const;
  Term flat() const { return reshape(Shape{-1}); }
  Term transpose(const Shape& perm) const;
  Term moveAxis(int64_t from, int64_t to) const;
  Term unsqueeze(const Shape& axes) const;
  Term squeeze(const Shape& axes) const;
  /// A vector as a tensor of `rank` that lies along `axis`.
  Term along(int64_t axis, int64_t rank) const;
  /// With numpy's broadcasting, in both directions.
  Term expand(const Term& to) const;
  Term reduce(Op op, const Shape& axes, bool keepsAxes = true) const;
  /// `indices` are not negative.
  Term gather(int64_t axis, const Term& indices) const;
  /// An int32 [1], from a vector.
  Term entry(int64_t index) const { return slice(0, index, index + 1); }

  /// Python's `begin:end:step`. A bound is an int32 [1], or is left out.
  struct Range;
  Term slice(const std::vector<Range>& ranges) const;
  Term slice(int64_t axis, int64_t begin, int64_t end = INT32_MAX, int64_t step = 1) const;

 private:
  Emitter* emitter_ = nullptr;
  Value* value_ = nullptr;
};

struct Term::Range {
  int64_t axis;
  Term begin{}, end{};
  int64_t step = 1;
};

/// One side of a binary op: a Term, or a number that takes the type of the other side.
struct Side {
  Side(const Term& term) : term(term) {}
  Side(double number) : number(number) {}
  Term beside(const Side& other) const { return term ? term : other.term.like(number); }

  Term term;
  double number = 0;
};

Term binary(Op op, const Side& x, const Side& y);
inline Term operator+(const Side& x, const Side& y) { return binary(Op::add, x, y); }
inline Term operator-(const Side& x, const Side& y) { return binary(Op::sub, x, y); }
inline Term operator*(const Side& x, const Side& y) { return binary(Op::mul, x, y); }
inline Term operator/(const Side& x, const Side& y) { return binary(Op::real_div, x, y); }
inline Term less(const Side& x, const Side& y) { return binary(Op::less, x, y); }
inline Term atMost(const Side& x, const Side& y) { return binary(Op::less_equal, x, y); }
inline Term equal(const Side& x, const Side& y) { return binary(Op::equal, x, y); }
inline Term both(const Term& x, const Term& y) { return binary(Op::logical_and, x, y); }
inline Term maximum(const Side& x, const Side& y) { return binary(Op::maximum, x, y); }
inline Term minimum(const Side& x, const Side& y) { return binary(Op::minimum, x, y); }
inline Term clamp(const Term& x, const Side& least, const Side& most) {
  return minimum(maximum(x, least), most);
}
/// With no epsilon.
inline Term logarithm(const Term& x) { return x.apply(Op::log, {{"epsilon", 0.0}}); }
/// One of `a` and `b` is a Term.
Term select(const Term& condition, const Side& a, const Side& b);
Term concat(const Terms& parts, int64_t axis = 0);
Term matmul(const Term& x, const Term& y, bool transposesY = false);
/// 0, 1, ... up to `count`, an int32 of one element.
Term countTo(const Term& count);
/// `indices`, with each negative one counted from `size`.
Term fromEnd(const Term& indices, const Term& size);

/// Folds what it can as it goes, so that an exporter's arithmetic on shapes leaves no trace.
class Emitter : public OpBuilder {
 public:
  explicit Emitter(Block& body) : OpBuilder(Opset::ios18, body.terminator()), block_(&body) {}

  Block& block() const { return *block_; }
  /// New ops go at the end of `other`. Returns the block in which they went until now.
  Block& enter(Block& other);

  Terms makeAll(Op op, const Arguments& arguments);
  Term make(Op op, const Arguments& arguments) { return makeAll(op, arguments).front(); }
  Term term(const Tensor& tensor) { return {*this, constant(tensor)}; }
  Term integers(const Shape& values) { return term(intsTensor(values)); }
  /// `to` is an int32 vector.
  Term fill(const Term& to, DType dtype, double value);

  /// The file has brought so many more elements, and constants may be made in proportion.
  void allow(int64_t elements) { allowance_ += 2 * elements; }
  /// For a constant that the file does not hold. Fails once those take too much room.
  void reserve(int64_t elements);

  /// For a whole number that is exact only as an int32, the float that stands for it in a `Cast`.
  llvm::DenseMap<const Value*, Value*> asFloat;

 private:
  std::optional<Tensor> folded(const Operation& op);

  Block* block_;
  int64_t allowance_ = int64_t{1} << 26;
};

}  // namespace milane::grammar::onnx
