// A 1x1 convolution treats batch, height and width alike, so any of them can be stored as any
// other.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/layout/flexible_op.h"
#include "passes/rewrite/weights.h"

namespace milane::passes {
namespace {

constexpr std::int16_t channels = 1;

class PointwiseOp : public FlexibleOp {
 public:
  explicit PointwiseOp(Operation& op) : FlexibleOp(op, {op.operand("x")}) { caresForForm = true; }

  Placements toSuit(std::size_t, const Form& wanted) const override {
    const Form order = orderOf(wanted);
    Placements found;
    for (const int64_t before : {0, 1}) {
      Form frame = order;
      if (!llvm::is_contained(order, channels) && before <= std::ssize(order)) {
        frame.insert(frame.begin() + before, channels);
      }
      if (std::ssize(frame) <= before || frame[before] != channels) continue;
      if (before == 0) frame.insert(frame.begin(), unit);
      if (frame.size() > 4) continue;
      while (frame.size() < 4) frame.insert(frame.begin() + 2, unit);
      Placement& result = found.emplace_back(Placement{frame});
      for (const Value* tensor : tensors) {
        result.forms.push_back(renamed(frame, plainForm(tensor->shape())));
      }
    }
    return found;
  }

  Values rebuild(OpBuilder& builder, llvm::ArrayRef<Value*> operands) const override {
    Value* weight = op.operand("weight");
    Value* kernel = builder.reshape(weight, {weight->shape()[0], weight->shape()[1], 1, 1});
    return rebuildWith(builder, {{"x", operands[0]},
                                 {"weight", kernel},
                                 {"strides", Shape{1, 1}},
                                 {"dilations", Shape{1, 1}},
                                 {"pad_type", "valid"},
                                 {"pad", Shape{0, 0, 0, 0}}});
  }
};

}  // namespace

std::unique_ptr<FlexibleOp> makePointwiseOp(Operation& op) try {
  const Value& weight = *op.operand("weight");
  const auto spatial = [](const Value& value) { return Ints(value.shape()).subspan(2); };
  const bool isPointwise = canRearrange(weight) && elementCount(spatial(weight)) == 1 &&
                           std::ranges::equal(spatial(*op.operand("x")), spatial(*op.result())) &&
                           elementCount(StaticCall(op).integers("strides")) == 1;
  return isPointwise ? std::make_unique<PointwiseOp>(op) : nullptr;
} catch (const NotKnown&) {
  return nullptr;
}

}  // namespace milane::passes
