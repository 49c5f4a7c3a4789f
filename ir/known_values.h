// What can be known about values before the program runs.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "ir/call.h"
#include "ir/operation.h"

namespace milane::ir {

/// It depends on no input, no state and no random draw.
bool isFixedBeforeRun(const Value& value);

/// Gives declared types, and computes small constant expressions on demand with the interpreter's
/// kernels. It remembers its answers, so it must not outlive a change to the IR.
class KnownValues : public Environment {
 public:
  Type typeOf(const Value& value) override { return value.type; }
  std::optional<Datum> datumOf(const Value& value) override;

 private:
  void compute(const Operation& op);

  llvm::DenseMap<const Value*, std::optional<Tensor>> answers_;
  int depth_ = 0;
};

/// A Call for looking at an op from a pass. It must not outlive a change to that op.
class StaticCall : private KnownValues, public Call {
 public:
  explicit StaticCall(const Operation& op) : Call(op, *this) {}
};

}  // namespace milane::ir
