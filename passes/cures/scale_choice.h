// Chooses the power of two at which each value is to be held.
#pragma once

#include "passes/cures/cures.h"
#include "passes/cures/scale_rules.h"

namespace milane::passes {

/// Values that must share a factor form a class: a residual stream is one, with all that is added
/// to it. Constants take the difference between one class and the next.
class ScaleChoice {
 public:
  /// What a value may reach on the samples, so that the accumulator has 16 times the room.
  static constexpr double ceiling = 2048;
  /// What scaling up may take a value to, if `mayBeFarLarger`.
  static constexpr double unboundedHeight = 64;

  explicit ScaleChoice(const Patient& patient);

  const ValueSet scores;

  /// The exponent of the value's class.
  int exponentOf(const Value& value) const { return exponents_.lookup(&value); }
  /// The least exponent at which the sums of `op` are fine enough, if that is worth seeking.
  std::optional<int> needOf(const Operation& op) const;
  /// The highest exponent that leaves `value` its room. It is below 0 only if 0 leaves too little.
  int limitOf(const Value& value) const;
  /// It grows with an input that was made up.
  bool mayBeFarLarger(const Value& value) const {
    return unbounded_.contains(&value) && !patient_.treatment.hasRealSamples;
  }
  /// As measured, but huge for a value that is known to overflow.
  Extent extentOf(const Value& value) const;

 private:
  const Patient& patient_;
  const ValueSet unbounded_;
  llvm::DenseMap<const Value*, int> exponents_;
};

}  // namespace milane::passes
