#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/analysis/cost/work.h"
#include "passes/legalise/legalise.h"
#include "passes/legalise/selection.h"
#include "passes/rewrite/weights.h"
#include "passes/speed/speed.h"
#include "target/speeds.h"

namespace milane::passes {
namespace {

/// More would take Apple's compiler too long.
constexpr int64_t mostTiles = 64;

/// `count` places in so many runs, which differ by one place at most.
std::vector<Run> evenRuns(int64_t count, int64_t runCount) {
  std::vector<Run> runs;
  for (int64_t i = 0; i < runCount; ++i) {
    const int64_t first = count * i / runCount;
    runs.push_back({first, count * (i + 1) / runCount - first});
  }
  return runs;
}

/// The ops from the product that gives attention's scores to `last`, which weighs the values. Each
/// has no other user than the next. Empty if `last` is no such op.
std::vector<Operation*> attentionEndingAt(Operation& last) {
  if (!last.is(Op::matmul) || !worksByParts(last, 0) || StaticCall(last).flag("transpose_x"))
    return {};
  const Shape& shape = last.operand("x")->shape();
  if (rankOf(shape) != last.result()->rank()) return {};
  std::vector<Operation*> chain{&last};
  bool hasSoftmax = false;
  for (const Value* value = last.operand("x"); value && value->hasOneUse() && value->producer();) {
    Operation& op = *value->producer();
    if (!worksByParts(op, rankOf(shape) - 2) || !worksByParts(op, 0)) break;
    if (op.is(Op::softmax) && StaticCall(op).axis("axis", rankOf(shape)) != rankOf(shape) - 1)
      break;
    chain.insert(chain.begin(), &op);
    hasSoftmax |= op.is(Op::softmax);
    if (op.def()->work) return hasSoftmax && op.is(Op::matmul) ? chain : std::vector<Operation*>();
    const auto scores = llvm::find_if(op.operands(), [&](const Operand& operand) {
      const Value& each = *operand.value();
      return each.shape() == shape && isFloat(each.dtype()) && each.hasOneUse() && !each.constant();
    });
    value = scores == op.operands().end() ? nullptr : scores->value();
  }
  return {};
}

/// Makes the chain once for each run of `axis`, and joins the results. Gives the new chains.
std::vector<std::vector<Operation*>> cut(const std::vector<Operation*>& chain, int64_t axis,
                                         int64_t runCount, OpBuilder& builder) {
  if (runCount == 1) return {chain};
  Value& whole = *chain.back()->result();
  builder.moveBefore(*chain.back());
  std::vector<std::vector<Operation*>> chains;
  Values results;
  for (const Run run : evenRuns(whole.shape()[axis], runCount)) {
    std::vector<Operation*>& made = chains.emplace_back();
    const auto partOf = [&](Value* operand, int64_t own) {
      const bool isScores = !made.empty() && operand == chain[made.size() - 1]->result();
      return isScores ? made.back()->result() : takeRun(operand, own, run, builder);
    };
    for (const Operation* op : chain)
      made.push_back(onParts(*op, axis, partOf, builder)->producer());
    results.push_back(made.back()->result());
  }
  Value* joined = join(results, axis, builder);
  joined->name = whole.name;
  whole.replaceAllUsesWith(joined);
  return chains;
}

/// Attention whose scores outgrow the chip -> the same on a few heads and queries at a time, where
/// the trips through memory that this saves take longer than its new layers. No rounding changes.
bool tileAttention(Operation& last, const target::Speeds& speeds, OpBuilder& builder) {
  if (!last.is(Op::matmul)) return false;
  const Value& scores = *last.operand("x");
  const auto bytes = static_cast<double>(denseBytesOf(scores.type));
  if (bytes <= speeds.onChipBytes || scores.rank() < 2) return false;
  const std::vector<Operation*> chain = attentionEndingAt(last);
  if (chain.empty()) return false;

  const int64_t queryAxis = scores.rank() - 2;
  const int64_t headAxis = std::max<int64_t>(queryAxis - 1, 0);
  const int64_t heads = queryAxis > 0 ? scores.shape()[headAxis] : 1;
  if (heads != 1 && last.result()->shape()[headAxis] != heads) return false;
  const double headBytes = bytes / static_cast<double>(heads);
  const auto headsPerTile =
      std::max<int64_t>(static_cast<int64_t>(speeds.onChipBytes / headBytes), 1);
  const int64_t headRuns = std::min((heads + headsPerTile - 1) / headsPerTile, mostTiles);
  const int64_t queryRuns =
      std::min({static_cast<int64_t>(std::ceil(headBytes / speeds.onChipBytes)),
                scores.shape()[queryAxis], mostTiles / headRuns});
  const auto tiles = static_cast<double>(headRuns * queryRuns);
  // The scores are written and read twice. A tile has three slices, and its own of each op.
  const double saved =
      4 * (std::min(bytes, tiles * speeds.onChipBytes) - speeds.onChipBytes) / speeds.weightRate;
  if (saved <= 2 * tiles * static_cast<double>(chain.size() + 3) * speeds.layer) return false;
  for (const auto& part : cut(chain, headAxis, headRuns, builder))
    cut(part, queryAxis, queryRuns, builder);
  return true;
}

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
    hasChanged |= tileAttention(op, speeds, builder) ||
                  splitStallingWeight(op, context.target, speeds, builder);
  }
  if (hasChanged) removeDeadCode(function);
  return hasChanged;
}

}  // namespace milane::passes
