// Reshapes that split and join axes. The axes on both sides fall into groups of equal size, such as
// C and (heads, d). The groups can be stored in any order, as long as each stays in one piece.
#include <algorithm>
#include <array>

#include "passes/layout/flexible_op.h"

namespace milane::passes {
namespace {

class RegroupingOp : public FlexibleOp {
 public:
  explicit RegroupingOp(Operation& op) : FlexibleOp(op, {op.operand("x")}) {
    isRegrouping = true;
    const std::array orders{orderOf(placement.forms[0]), orderOf(placement.forms[1])};
    std::array<std::size_t, 2> taken{};
    std::array<int64_t, 2> sizes{1, 1};
    while (taken[0] < orders[0].size() || taken[1] < orders[1].size()) {
      if (sizes[0] == sizes[1]) groups_.emplace_back();
      const int side = sizes[1] < sizes[0];
      const auto axis = orders[side][taken[side]++];
      groups_.back()[side].push_back(axis);
      sizes[side] *= tensors[side]->shape()[axis];
    }
  }

  Placements toSuit(std::size_t index, const Form& wanted) const override {
    const Form order = orderOf(wanted);
    Form other;
    for (const auto* next = order.begin(); next != order.end();) {
      const auto* group = std::ranges::find_if(groups_, [&](const Group& candidate) {
        return std::ssize(candidate[index]) <= order.end() - next &&
               std::equal(candidate[index].begin(), candidate[index].end(), next);
      });
      if (group == groups_.end()) return {};
      other.append((*group)[1 - index]);
      next += (*group)[index].size();
    }
    Placement result = placement;
    result.forms[index] = wanted;
    result.forms[1 - index] = refilled(result.forms[1 - index], other);
    return {std::move(result)};
  }

  Values rebuild(OpBuilder& builder, llvm::ArrayRef<Value*> operands) const override {
    return {builder.reshape(operands[0], storedShape(placement.forms[1], tensors[1]->shape()))};
  }

 private:
  /// The operand's axes, and the result's.
  using Group = std::array<Form, 2>;
  llvm::SmallVector<Group, 4> groups_;
};

}  // namespace

std::unique_ptr<FlexibleOp> makeRegroupingOp(Operation& op) {
  return std::make_unique<RegroupingOp>(op);
}

}  // namespace milane::passes
