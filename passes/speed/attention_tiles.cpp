#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/half.h"
#include "passes/analysis/cost/work.h"
#include "passes/rewrite/expression.h"
#include "passes/rewrite/selection.h"
#include "passes/speed/speed.h"

namespace milane::passes {
namespace {

/// More would take Apple's compiler too long.
constexpr int64_t mostTiles = 64;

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

/// Makes the chain once for each run of the keys, with one maximum and one denominator for all.
void cutKeys(const std::vector<Operation*>& chain, int64_t runCount, OpBuilder& builder) {
  Operation& last = *chain.back();
  builder.moveBefore(last);
  const int64_t axis = last.result()->rank() - 1;
  const std::vector<Run> runs = evenRuns(last.operand("x")->shape()[axis], runCount);
  Values parts(runs.size());
  const auto across = [&](Op kind) {
    Value* total = parts.front();
    for (Value* part : llvm::drop_begin(parts, 1)) total = binary(kind, total, part).build(builder);
    return total;
  };
  const auto reduceAndApply = [&](Op reduction, Op combination, Op use) {
    const Values operands = parts;
    for (Value*& part : parts) part = reduced(reduction, part, {axis}).build(builder);
    Value* total = across(combination);
    for (size_t i = 0; i < parts.size(); ++i)
      parts[i] = binary(use, operands[i], total).build(builder);
  };
  const Value* previous = nullptr;
  for (const Operation* op : std::span(chain).first(chain.size() - 1)) {
    if (op->is(Op::softmax)) {
      reduceAndApply(Op::reduce_max, Op::maximum, Op::sub);
      for (Value*& part : parts) part = builder.create(Op::exp, {{"x", part}});
      reduceAndApply(Op::reduce_sum, Op::add, Op::real_div);
    } else {
      for (size_t i = 0; i < parts.size(); ++i) {
        const auto partOf = [&](Value* operand, int64_t own) {
          return operand == previous ? parts[i] : takeRun(operand, own, runs[i], builder);
        };
        parts[i] = onParts(*op, axis, partOf, builder);
      }
    }
    previous = op->result();
  }
  Value* values = last.operand("y");
  const bool isTurned = StaticCall(last).flag("transpose_y");
  for (size_t i = 0; i < parts.size(); ++i) {
    Value* rows = takeRun(values, values->rank() - 2 + isTurned, runs[i], builder);
    parts[i] =
        builder.create(Op::matmul, {{"x", parts[i]}, {"y", rows}, {"transpose_y", isTurned}});
  }
  Value* sum = across(Op::add);
  sum->name = last.result()->name;
  last.result()->replaceAllUsesWith(sum);
}

/// The axis before the queries, or 0, and how many heads it has.
std::pair<int64_t, int64_t> headsOf(const Value& scores) {
  return scores.rank() > 2 ? std::pair(scores.rank() - 3, scores.shape()[scores.rank() - 3])
                           : std::pair<int64_t, int64_t>(0, 1);
}

}  // namespace

bool tileHistory(Operation& last, const target::Speeds& speeds, OpBuilder& builder) {
  constexpr int64_t keysPerTile = 2048, fewestKeys = 4 * keysPerTile, mostQueries = 512;
  if (!last.is(Op::matmul) || last.operand("x")->rank() < 2) return false;
  const Value& scores = *last.operand("x");
  const int64_t keys = scores.shape().back();
  // The denominator may be as large as the number of keys.
  if (keys < fewestKeys || static_cast<double>(keys) > largestHalf ||
      scores.shape()[scores.rank() - 2] > mostQueries) {
    return false;
  }
  const std::vector<Operation*> chain = attentionEndingAt(last);
  const auto mixesKeys = [](const Operation* op) {
    return op->def()->axes != AxisRule::elementwise;
  };
  // Those are the two products and the softmax.
  if (llvm::count_if(chain, mixesKeys) != 3) return false;
  const int64_t keyRuns = (keys + keysPerTile - 1) / keysPerTile;
  const auto [headAxis, heads] = headsOf(scores);
  const double tileBytes =
      static_cast<double>(denseBytesOf(scores.type)) / static_cast<double>(keyRuns);
  const int64_t headRuns =
      std::min({static_cast<int64_t>(std::ceil(tileBytes / speeds.onChipBytes)), heads,
                mostTiles / keyRuns});
  for (const auto& part : cut(chain, headAxis, headRuns, builder)) cutKeys(part, keyRuns, builder);
  return true;
}

bool tileAttention(Operation& last, const target::Speeds& speeds, OpBuilder& builder) {
  if (!last.is(Op::matmul)) return false;
  const Value& scores = *last.operand("x");
  const auto bytes = static_cast<double>(denseBytesOf(scores.type));
  if (bytes <= speeds.onChipBytes || scores.rank() < 2) return false;
  const std::vector<Operation*> chain = attentionEndingAt(last);
  if (chain.empty()) return false;

  const int64_t queryAxis = scores.rank() - 2;
  const auto [headAxis, heads] = headsOf(scores);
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

}  // namespace milane::passes
