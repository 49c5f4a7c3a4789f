// Measures how far rounding to fp16 can move each value of a program on given inputs.
//
// The program runs once as written, and three more times with every float operand of every op off
// by a random factor within 1 +- 2^-9, which is four times fp16's worst rounding error. A value's
// tolerance is three times the most that any element moved, plus 2^-9 of its largest element. So it
// follows cancellation and depth, and is about 1% of the largest element for a short chain of ops.
//
// Three samples of one element may all be small by chance. So the tolerance that an output is held
// to is at least one and a half times the most that nine further runs moved it.
//
// Samples can miss a jump or a pole, so ops that have one are checked against it directly.
//
// Whole numbers that fp32 arithmetic makes of integers get no noise, since they are exact.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "harness/random/dice.h"
#include "ir/operation.h"
#include "ir/schema/call.h"

namespace milane::test::random {

/// The largest difference between two tensors of one size; infinite if an element is not finite.
double distance(const Tensor& a, const Tensor& b);

class Conditioning {
 public:
  explicit Conditioning(Dice& dice);

  /// A state keeps what later ops write to it.
  void bind(const ir::Value& input, const Tensor& tensor);
  /// Computes the results of `op`, after those of its operands. Returns false if rounding could
  /// carry an operand across a jump or a pole. Throws Error if the op cannot run.
  bool run(const ir::Operation& op);

  /// What it holds without noise.
  const Tensor& exact(const ir::Value& value) const { return exact_.at(value); }
  /// The largest magnitude of an element.
  double peak(const ir::Value& value) const;
  /// 0 for integers and bools, unless the runs disagree.
  double tolerance(const ir::Value& value) const;
  double finalTolerance(const ir::Value& output) const;
  /// It is far from both ends of fp16's range, and its tolerance is a small part of it.
  bool isSound(const ir::Value& value) const;

 private:
  class Run : public ir::Environment {
   public:
    /// With no dice, it adds no noise.
    explicit Run(Dice* dice) : dice_(dice) {}

    const Tensor& at(const ir::Value& value) const;
    void bind(const ir::Value& value, ir::Datum datum) { data_[&value] = std::move(datum); }
    void evaluate(const ir::Operation& op, bool isExact = false);

    ir::Type typeOf(const ir::Value& value) override { return value.type; }
    std::optional<ir::Datum> datumOf(const ir::Value& value) override;
    ir::Data runBlock(const ir::Block& block, ir::Data arguments) override;

   private:
    Dice* dice_;
    const ir::Operation* current_ = nullptr;
    bool isExact_ = false;
    llvm::DenseMap<const ir::Value*, ir::Datum> data_;
  };

  bool keepsWhole(const ir::Operation& op) const;
  bool avoidsJumps(const ir::Operation& op) const;
  bool keepsApart(const ir::Value& x, const ir::Value& y) const;
  bool keepsFromZero(const ir::Value& x, double least) const;
  bool keepsFromSteps(const ir::Value& x, double step, double phase) const;
  bool hasClearWinners(const ir::Operation& op) const;

  double toleranceBy(std::span<const Run> runs, double factor, const ir::Value& value) const;

  /// For the further runs, which must not change the program of a seed.
  std::unique_ptr<Dice> ownDice_ = std::make_unique<Dice>(0);
  Run exact_{nullptr};
  std::vector<Run> noisy_;
  llvm::DenseMap<const ir::Value*, bool> isWhole_;
};

}  // namespace milane::test::random
