// What can be known about values before the program runs.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "ir/operation.h"
#include "ir/schema/call.h"

namespace milane::ir {

/// It depends on no input, no state and no random draw.
bool isFixedBeforeRun(const Value& value);

/// Gives declared types, and computes small constant expressions on demand with the interpreter's
/// kernels. It follows single elements too, so the known sizes of a tensor with a `?` survive
/// `shape -> gather -> concat -> reshape`. It remembers its answers, so it must not outlive a
/// change to the IR.
class KnownValues : public Environment {
 public:
  Type typeOf(const Value& value) override { return value.type; }
  std::optional<Datum> datumOf(const Value& value) override;
  std::optional<PartialInts> partsOf(const Value& value) override;

 private:
  struct Answer {
    /// An element that is not known holds some harmless value.
    Tensor elements;
    /// True for each element that is known. Absent if all are.
    std::optional<Tensor> mask{};
  };
  using Answers = std::vector<Answer>;

  std::optional<Answer> answerFor(const Value& value);
  /// Each of these is empty if nothing is known of the results.
  Answers compute(const Operation& op);
  static Answers fromType(const Operation& op);
  Answers fromElements(const Operation& op);

  llvm::DenseMap<const Value*, std::optional<Answer>> answers_;
  int depth_ = 0;
};

/// A Call for looking at an op from a pass. It must not outlive a change to that op.
class StaticCall : private KnownValues, public Call {
 public:
  explicit StaticCall(const Operation& op) : Call(op, *this) {}
};

}  // namespace milane::ir
