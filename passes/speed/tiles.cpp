#include <llvm/ADT/STLExtras.h>

#include "passes/analysis/cost/work.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/selection.h"
#include "passes/rewrite/weights.h"
#include "passes/speed/speed.h"
#include "target/speeds.h"

namespace milane::passes {
namespace {

/// linear(x), whose weight would stall -> the sum of the products of parts of the inputs, if it is
/// the weight and not the arithmetic that takes the time. Each partial sum is rounded.
bool splitStallingWeight(Operation& op, Chip chip, const target::Speeds& speeds,
                         OpBuilder& builder) {
  if (!op.is(Op::linear) || !op.operand("weight")->constant()) return false;
  Value& weight = *op.operand("weight");
  const int64_t outputs = weight.shape()[0], inputs = weight.shape()[1];
  if (!target::stalls(chip, outputs, inputs) || !hasAneOperands(op)) return false;
  const double streaming = static_cast<double>(denseBytesOf(weight.type)) / speeds.weightRate;
  if (2 * static_cast<double>(multiplyAccumulatesOf(op)) / speeds.convolutionRate >
      streaming * target::stallFactor / 2)
    return false;
  for (int64_t count = 2; count <= 7; ++count) {
    const std::vector<Run> runs = evenRuns(inputs, count);
    if (llvm::any_of(runs, [&](Run run) { return target::stalls(chip, outputs, run.count); }))
      continue;
    builder.moveBefore(op);
    Value* x = op.operand("x");
    Value* sum = nullptr;
    for (const Run run : runs) {
      Value* columns = rearrange(weight, {{0, run.first}, {outputs, run.count}, {0, 1}}, builder);
      Value* part = builder.create(Op::linear, {{"x", takeRun(x, x->rank() - 1, run, builder)},
                                                {"weight", columns},
                                                {"bias", sum ? nullptr : op.operand("bias")}});
      sum = sum ? builder.create(Op::add, {{"x", sum}, {"y", part}}) : part;
    }
    sum->name = op.result()->name;
    op.result()->replaceAllUsesWith(sum);
    return true;
  }
  return false;
}

}  // namespace

bool tile(Function& function, PassContext& context) {
  const target::Speeds speeds = target::speedsOf(context.target);
  OpBuilder builder(function.opset, function.body.terminator());
  bool hasChanged = false;
  for (Operation& op : function.body) {
    hasChanged |= tileHistory(op, speeds, builder) || tileAttention(op, speeds, builder) ||
                  splitStallingWeight(op, context.target, speeds, builder);
  }
  if (hasChanged) removeDeadCode(function);
  return hasChanged;
}

}  // namespace milane::passes
