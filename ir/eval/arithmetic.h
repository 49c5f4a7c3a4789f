// How a run computes. There is one interpreter, and it takes one of these.
#pragma once

#include "ir/schema/call.h"

namespace milane::ir {

/// As declared, which defines what a program means: each op is computed in fp32, and its result is
/// rounded to the declared type.
class Arithmetic {
 public:
  virtual ~Arithmetic() = default;

  /// The element type that a value has during the run.
  virtual DType heldAs(DType declared) const { return declared; }
  /// Computes any op but `const`, in nested blocks too.
  virtual Data evaluate(Call& call) { return call.evaluate(); }
  /// A deferred weight keeps its elements once it is computed, for the next run.
  virtual bool keepsWeights() const { return true; }
  /// A block is about to run, as the body of a loop does in each trip.
  virtual void enter(const Block& /*block*/) {}
};

/// What is declared as fp16 is fp32, so no input and no result is rounded to fp16.
class WideArithmetic : public Arithmetic {
 public:
  DType heldAs(DType declared) const final { return declared == fp16 ? fp32 : declared; }
  bool keepsWeights() const final { return false; }
};

}  // namespace milane::ir
