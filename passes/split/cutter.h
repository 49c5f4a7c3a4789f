// Makes and reads tensors that exist only in pieces.
//
// An oversize tensor is held as a `concat` of its pieces. Whoever wants a part of it reads through
// that concat, which therefore survives only if an output or a CPU op needs the whole.
#pragma once

#include <vector>

#include <llvm/ADT/ArrayRef.h>

#include "ir/module.h"
#include "ir/op_builder.h"
#include "ir/ops/slicing.h"
#include "passes/vocabulary.h"
#include "target/limits.h"

namespace milane::passes::split {

/// An op that would need more pieces is left to the CPU.
inline constexpr int64_t mostPieces = 256;

/// For a positive `divisor`, and a `dividend` that is not negative.
inline int64_t ceilDiv(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// Runs of `length` that cover `size`, of which the last may be shorter.
std::vector<Cut> runsOf(int64_t size, int64_t length);

/// The box that is all of a tensor of `shape`, or all but for `cut` along `axis`.
Cuts boxOf(const Shape& shape);
Cuts boxOf(const Shape& shape, int64_t axis, Cut cut);

/// What each result of a slice or `split` takes, if that is known and no step is negative.
std::vector<Cuts> forwardPartsOf(const Operation& op);

bool isWeight(const Value& value);
/// Taking `box` leaves a weight a weight. It is true of any other tensor.
bool canTake(const Value& value, const Cuts& box);

class Cutter : public OpBuilder {
 public:
  Cutter(Function& function, const target::Limits& limits)
      : OpBuilder(function.opset, function.body.terminator()), limits_(limits) {}

  const target::Limits& limits() const { return limits_; }
  /// It fits any axis, so a piece can be transposed and stay whole.
  int64_t pieceLength() const { return std::min(limits_.extent, limits_.batchOrChannels); }

  bool isTooLong(const Shape& shape, int64_t axis) const {
    return shape[axis] > limits_.ofAxis(axis, rankOf(shape));
  }
  /// How many pieces a tensor of this shape needs.
  int64_t pieceCount(const Shape& shape) const;
  /// No limit applies to a weight.
  bool isOversize(const Value& value) const {
    return pieceCount(value.shape()) > 1 && !isWeight(value);
  }
  /// It is oversize, and `take` reads it from its pieces.
  bool isInPieces(const Value& value) const;

  /// A box of `x`, with positive steps and all its axes.
  Value* take(Value* x, const Cuts& box);
  Value* take(Value* x, int64_t axis, Cut cut) { return take(x, boxOf(x->shape(), axis, cut)); }
  Value* join(llvm::ArrayRef<Value*> pieces, int64_t axis);
  Value* sum(llvm::ArrayRef<Value*> terms);
  /// `reshape`, reading through reshapes to too high a rank.
  Value* regroup(Value* x, const Shape& shape);
  /// An op like `op`, with `changes` in place of the arguments of those names.
  Value* recreate(const Operation& op, std::vector<NamedArgument> changes);

  /// The first op made since the last call, or null.
  Operation* takeFirstMade() { return std::exchange(firstMade_, nullptr); }

 private:
  void inserted(Operation& op) override {
    if (!firstMade_) firstMade_ = &op;
  }
  Value* takeFromPieces(const Operation& concat, const Cuts& box);

  target::Limits limits_;
  Operation* firstMade_ = nullptr;
};

}  // namespace milane::passes::split
