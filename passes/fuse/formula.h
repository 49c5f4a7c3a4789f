// Arithmetic multiplied out, so that a pattern need not care how it was associated or ordered.
// `0.5 * (x * (1 + t))` and `h + t * h`, where `h = x / 2`, both read as `0.5 x + 0.5 x t`.
#pragma once

#include <optional>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallPtrSet.h>

#include "passes/fuse/coefficients.h"

namespace milane::passes {

/// `op` is add, sub, mul, real_div or square, or pow with an exponent of 2 or 3, on floats.
bool isArithmetic(const Operation& op);

/// `value`, and the nearest few variables that it is computed from by arithmetic, nearest first.
Values ingredientsOf(Value* value);

struct Factor {
  Factor(const Value* value, bool divides = false) : value(value), divides(divides) {}
  bool operator==(const Factor&) const = default;

  const Value* value;
  bool divides;
};

struct Term {
  Coefficients coefficients;
  std::vector<Factor> factors{};
};

/// Like terms are never collected: `x + c - c` may be there for its rounding.
struct Sum {
  /// Removes a term that has these factors, in any order, and gives its coefficients.
  std::optional<Coefficients> take(llvm::ArrayRef<Factor> factors);
  /// It has just these terms, in any order, with numbers that are within `tolerance`, relatively.
  bool is(std::initializer_list<Term> wanted, double tolerance = 0) const;

  /// Empty if the arithmetic was too long to read.
  std::vector<Term> terms;
};

/// The ops that may compute the result of `root` as a function of `x`, as far as they have been
/// read.
class Formula {
 public:
  Formula(const Operation& root, const Value& x) : root_(root), x_(x) {}

  /// Multiplies `value` out. The factors are `x`, and whatever is neither arithmetic nor a constant
  /// that fits the shape of `x`.
  Sum read(const Value* value) { return read(*value, 0); }
  /// Counts `op` as a part of the formula, and reads its operand `x`.
  Sum readInside(const Operation& op);
  void include(const Operation& op) { ops_.insert(&op); }

  /// Replacing `root` removes every op that was read: they are in its block, and have no other
  /// user.
  bool isPrivate() const;

 private:
  Sum read(const Value& value, int depth);

  const Operation& root_;
  const Value& x_;
  llvm::SmallPtrSet<const Operation*, 16> ops_;
};

}  // namespace milane::passes
