// Matrix products. The flags take either operand transposed, and swapping the operands transposes
// the result, so each of the three can flip its last two axes by itself. The frame orders the
// batch.
#include <algorithm>

#include "ir/eval/known_values.h"
#include "passes/layout/flexible_op.h"

namespace milane::passes {
namespace {

class ContractingOp : public FlexibleOp {
 public:
  explicit ContractingOp(Operation& op) : FlexibleOp(op, {op.operand("x"), op.operand("y")}) {
    const StaticCall call(op);
    flagX_ = call.flag("transpose_x");
    flagY_ = call.flag("transpose_y");
    placement.frame = plainForm(Ints(op.result()->shape()).first(op.result()->rank() - 2));
  }

  Placements toSuit(std::size_t index, const Form& wanted) const override {
    Placements found;
    const Form order = orderOf(wanted);
    for (const bool flipped : {false, true}) {
      const Form matrix = matrixForm(index, flipped);
      const Form last = orderOf(matrix);
      if (!std::equal(last.begin(), last.end(), order.end() - last.size())) continue;
      const unsigned flips = (placement.flips & ~(1U << index)) | (unsigned{flipped} << index);
      found.push_back(placed(placement.frame, flips));
      if (wanted.size() < 2 || std::ssize(wanted) > highestRank ||
          !std::equal(matrix.begin(), matrix.end(), wanted.end() - 2)) {
        continue;
      }
      Form batch(wanted.begin(), wanted.end() - 2);
      for (auto& axis : batch) axis += axis == unit ? 0 : absentAxes(index);
      const bool isWhole = orderOf(batch).size() == orderOf(placement.frame).size();
      if (isWhole && batch != placement.frame) found.push_back(placed(batch, flips));
    }
    return found;
  }

  Values rebuild(OpBuilder& builder, llvm::ArrayRef<Value*> operands) const override {
    const bool x = flagX_ != ((placement.flips & 1) != 0);
    const bool y = flagY_ != ((placement.flips & 2) != 0);
    const bool swaps = (placement.flips & 4) != 0;
    return rebuildWith(builder, {{"x", operands[swaps]},
                                 {"y", operands[!swaps]},
                                 {"transpose_x", swaps ? !y : x},
                                 {"transpose_y", swaps ? !x : y}});
  }

 private:
  int64_t absentAxes(std::size_t index) const {
    return op.result()->rank() - tensors[index]->rank();
  }

  Form matrixForm(std::size_t index, bool flipped) const {
    const Form plain = plainForm(tensors[index]->shape());
    return {plain.end()[flipped ? -1 : -2], plain.end()[flipped ? -2 : -1]};
  }

  Placement placed(const Form& batch, unsigned flips) const {
    Placement result{batch, flips};
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      Form names;
      std::fill_n(std::back_inserter(names), absentAxes(i), unit);
      names.append(plainForm(tensors[i]->shape()));
      Form form = renamed(batch, names);
      if (absentAxes(i) > 0) form = trimmed(form, tensors[i]->rank() - 2);
      form.append(matrixForm(i, (flips >> i & 1) != 0));
      result.forms.push_back(form);
    }
    return result;
  }

  bool flagX_, flagY_;
};

}  // namespace

std::unique_ptr<FlexibleOp> makeContractingOp(Operation& op) try {
  const Value& x = *op.operand("x");
  const Value& y = *op.operand("y");
  if (x.rank() < 2 || y.rank() < 2 || x.dtype() != y.dtype()) return nullptr;
  return std::make_unique<ContractingOp>(op);
} catch (const NotKnown&) {
  return nullptr;
}

}  // namespace milane::passes
