// Ops whose tensors all share one set of axes. They run in any order of those, once the parameters
// that speak of axes are rewritten, which each parameter's Role says how to do.
//
// The op's frame is the order of its own axes, and a slot is a place in it. For `softmax(axis = 2)`
// on [1, S, C], the frame starts as {unit, 1, 2}. Asked to take [1, C, 1, S], the op offers the
// frame {unit, 2, unit, 1}, in which axis 2 has slot 1, and so is rebuilt as `softmax(axis = 1)`.
#include <algorithm>
#include <bitset>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/layout/flexible_op.h"

namespace milane::passes {
namespace {

using AxisSet = std::bitset<8>;

bool isTensorOperand(const Operand& operand) {
  return operand.user().def()->param(operand.param)->role == Role::data &&
         operand.value()->rank() > 0;
}

Values tensorOperands(const Operation& op) {
  Values values;
  for (const Operand& operand : op.operands()) {
    if (isTensorOperand(operand)) values.push_back(operand.value());
  }
  return values;
}

class AlignedOp : public FlexibleOp {
 public:
  explicit AlignedOp(Operation& op) : FlexibleOp(op, tensorOperands(op)) {}

  /// False if it must stay as written. Throws NotKnown.
  bool analyse(bool forAne) {
    if (operandCount() == 0) return false;
    for (const Value* tensor : tensors) rank_ = std::max(rank_, tensor->rank());
    readParams(forAne);
    for (const Value* tensor : tensors) {
      Form& axes = axesOf_.emplace_back();
      for (int64_t axis = 0; axis < rank_; ++axis) {
        const bool isAbsent =
            broadcasts() ? axis < rank_ - tensor->rank() : tensor->rank() < rank_ && dropped_[axis];
        if (!isAbsent) axes.push_back(axis);
      }
      if (std::ssize(axes) != tensor->rank()) return false;
      for (int64_t i = 0; i < tensor->rank(); ++i) {
        if (tensor->shape()[i] != 1) framed_.set(axes[i]);
      }
    }
    for (int64_t axis = 0; axis < rank_; ++axis)
      placement.frame.push_back(framed_[axis] ? axis : unit);
    return true;
  }

  Placements toSuit(std::size_t index, const Form& wanted) const override {
    const Form given = renamed(wanted, axesOf_[index]);
    Form missing = orderOf(placement.frame);
    llvm::erase_if(missing, [&](int64_t axis) { return llvm::is_contained(given, axis); });

    Placements found;
    offer(found, completed(index, given, missing));
    // Repeats stay beside the axis that they follow, since a reshape is about to join the two.
    if (missing.size() != 1 || op.is(Op::tile)) return found;
    for (std::size_t slot = 0; slot <= given.size(); ++slot) {
      Form frame = given;
      if (lacks(index, missing[0])) {
        frame.insert(frame.begin() + slot, missing[0]);
      } else if (slot < frame.size() && frame[slot] == unit) {
        frame[slot] = missing[0];
      } else {
        continue;
      }
      offer(found, frame);
    }
    return found;
  }

  Values rebuild(OpBuilder& builder, llvm::ArrayRef<Value*> operands) const override {
    std::vector<NamedArgument> changed;
    for (const Operand& operand : op.operands()) {
      if (isTensorOperand(operand)) changed.emplace_back(operand.param, operands[changed.size()]);
    }
    const StaticCall call(op);
    for (const Param& param : op.def()->params) {
      // A default that has an entry for each axis is neutral in all of them.
      const bool isGiven = op.operand(param.name) != nullptr;
      if (param.role == Role::axisNumbers ? !call.has(param.name) : !isGiven) continue;
      if (param.role == Role::overNamedAxes) {
        changed.emplace_back(param.name, builder.transpose(op.operand(param.name), namedOrder()));
      } else if (param.role != Role::data && param.role != Role::setting) {
        Tensor entries = intsTensor(entriesFor(call, param)).to(call.dtype(param.name));
        changed.emplace_back(param.name,
                             call.rank(param.name) == 0 ? entries.reshaped({}) : entries);
      }
    }
    return rebuildWith(builder, std::move(changed));
  }

 private:
  bool broadcasts() const { return op.def()->axes == AxisRule::elementwise; }

  /// The tensor has no slot at all for `axis`, not even one of size 1.
  bool lacks(std::size_t index, int64_t axis) const {
    return !broadcasts() && !llvm::is_contained(axesOf_[index], axis);
  }

  void readParams(bool forAne) {
    if (broadcasts()) return;
    const StaticCall call(op);
    for (const Param& param : op.def()->params) {
      if (param.role == Role::data) leastRank_ = std::max<int64_t>(leastRank_, param.minRank);
      if (param.role == Role::data || param.role == Role::setting ||
          param.role == Role::overNamedAxes || !call.has(param.name)) {
        continue;
      }
      const Shape entries = call.integers(param.name);
      for (int64_t i = 0; i < std::ssize(entries); ++i) {
        if (param.role == Role::axisNumbers) named_.set((entries[i] + rank_) % rank_);
        if (param.isDropMask && entries[i] != 0) dropped_.set(i);
        if (param.role == Role::padding && entries[i] != 0 &&
            (forAne || call.text("mode") != "constant")) {
          padded_.set(rank_ - std::ssize(entries) / 2 + i / 2);
        }
      }
    }
    if (dropped_.none()) dropped_ = named_;
    framed_ = named_ | dropped_;
  }

  /// Puts each missing axis right after the one that it follows now.
  Form completed(std::size_t index, Form frame, const Form& missing) const {
    const Form order = orderOf(placement.frame);
    const int64_t longest = std::max<int64_t>(std::ssize(frame), rank_);
    for (const auto axis : missing) {
      const int64_t place = positionIn(order, axis);
      const int64_t slot = place == 0 ? 0 : positionIn(frame, order[place - 1]) + 1;
      if (!lacks(index, axis) && slot < std::ssize(frame) && frame[slot] == unit) {
        frame[slot] = axis;
        continue;
      }
      frame.insert(frame.begin() + slot, axis);
      auto* spare = std::ranges::find(frame, unit);
      if (!lacks(index, axis) && std::ssize(frame) > longest && spare != frame.end()) {
        frame.erase(spare);
      }
    }
    return frame;
  }

  void offer(Placements& found, const Form& frame) const {
    const int64_t rank = std::ssize(frame);
    if (rank < leastRank_ || rank > std::max(rank_, highestRank)) return;
    for (int64_t slot = 0; slot < rank - 2; ++slot) {
      if (frame[slot] != unit && padded_[frame[slot]]) return;
    }
    if (!found.empty() && found.front().frame == frame) return;
    Placement& result = found.emplace_back(Placement{frame});
    for (std::size_t i = 0; i < tensors.size(); ++i)
      result.forms.push_back(formOf(i, result.frame));
  }

  Form formOf(std::size_t index, const Form& frame) const {
    const Value& tensor = *tensors[index];
    Form form;
    for (const auto axis : frame) {
      if (axis != unit && lacks(index, axis)) continue;
      const int64_t own = positionIn(axesOf_[index], axis);
      form.push_back(own < tensor.rank() && tensor.shape()[own] != 1 ? own : unit);
    }
    return broadcasts() && tensor.rank() < rank_ ? trimmed(form, tensor.rank()) : form;
  }

  /// For each named axis in its new place, how many named axes were before it.
  Shape namedOrder() const {
    Form named = orderOf(placement.frame);
    llvm::erase_if(named, [&](int64_t axis) { return !named_[axis]; });
    Shape perm;
    for (const auto axis : named) {
      perm.push_back(llvm::count_if(named, [&](int64_t other) { return other < axis; }));
    }
    return perm;
  }

  Shape entriesFor(const Call& call, const Param& param) const {
    const Form& frame = placement.frame;
    const Shape old = call.integers(param.name);
    Shape entries;
    if (param.role == Role::axisNumbers) {
      for (int64_t axis : old) entries.push_back(positionIn(frame, (axis + rank_) % rank_));
    } else if (param.role == Role::perAxis) {
      for (const auto axis : frame) entries.push_back(axis == unit ? param.neutral : old[axis]);
    } else {
      for (const auto axis : frame) {
        const int64_t first = axis == unit ? -1 : std::ssize(old) - 2 * (rank_ - axis);
        entries.push_back(first < 0 ? 0 : old[first]);
        entries.push_back(first < 0 ? 0 : old[first + 1]);
      }
    }
    return entries;
  }

  int64_t rank_ = 0;
  int64_t leastRank_ = 1;
  /// For each tensor, the op's axis that each of its own is.
  llvm::SmallVector<Form, 3> axesOf_;
  /// The axes that a parameter lists, such as those of a reduction.
  AxisSet named_;
  /// What a tensor of lower rank lacks.
  AxisSet dropped_;
  /// The axes that have a place in the frame: all but those that could not be told from a new unit.
  AxisSet framed_;
  /// The axes that must stay among the last two, since only those can be padded like this.
  AxisSet padded_;
};

}  // namespace

std::unique_ptr<FlexibleOp> makeAlignedOp(Operation& op, bool forAne) try {
  auto flexible = std::make_unique<AlignedOp>(op);
  return flexible->analyse(forAne) ? std::move(flexible) : nullptr;
} catch (const NotKnown&) {
  return nullptr;
}

}  // namespace milane::passes
