// Ops that can run on tensors in more than one form. Each AxisRule has a kind of its own.
#pragma once

#include <memory>
#include <vector>

#include <llvm/ADT/ArrayRef.h>

#include "passes/layout/form.h"

namespace milane::passes {

/// One way for an op to run.
struct Placement {
  /// The order of the op's own axes. What those are is up to its kind.
  Form frame;
  /// Bit i: the two matrix axes of tensor i change places.
  unsigned flips = 0;
  /// The form of each tensor, which follows from the above.
  llvm::SmallVector<Form, 3> forms{};
};
using Placements = llvm::SmallVector<Placement, 2>;

class FlexibleOp {
 public:
  /// No op is given more axes than this, unless it was written with them.
  static constexpr int64_t highestRank = 5;

  Operation& op;
  /// The operands whose form can change, and then all results. All sizes are known.
  Values tensors;
  /// At first, as the op is written.
  Placement placement;
  /// It is a reshape, so units cost it nothing.
  bool isRegrouping = false;
  /// Its speed depends on its form, beyond the conversions that the form needs.
  bool caresForForm = false;

  FlexibleOp(const FlexibleOp&) = delete;
  virtual ~FlexibleOp() = default;

  std::size_t operandCount() const { return tensors.size() - op.resultCount(); }

  /// Ways to run that give tensor `index` the form `wanted`, or at least its order, and that
  /// otherwise stay near `placement`.
  virtual Placements toSuit(std::size_t index, const Form& wanted) const = 0;

  /// Makes the op anew for `placement`, on `operands` in their forms, and gives its results.
  virtual Values rebuild(OpBuilder& builder, llvm::ArrayRef<Value*> operands) const = 0;

 protected:
  FlexibleOp(Operation& op, Values operands);

  /// A copy of the op in which `changed` replace the arguments of their names.
  Values rebuildWith(OpBuilder& builder, std::vector<NamedArgument> changed) const;
};

/// A tensor with known sizes and at least one element, of a rank that a Form is meant for.
bool hasForm(const Value& value);

// Each gives null if this op, with these arguments, must stay as it is written.

/// AxisRule::elementwise, aligned and reduced. The ANE pads only along the last two axes.
std::unique_ptr<FlexibleOp> makeAlignedOp(Operation& op, bool forAne);
/// AxisRule::regrouped.
std::unique_ptr<FlexibleOp> makeRegroupingOp(Operation& op);
/// AxisRule::contracted.
std::unique_ptr<FlexibleOp> makeContractingOp(Operation& op);
/// A convolution with a single tap, which minds only where the channels are.
std::unique_ptr<FlexibleOp> makePointwiseOp(Operation& op);

}  // namespace milane::passes
