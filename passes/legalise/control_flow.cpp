// Loops and branches as straight code.
#include <llvm/ADT/STLExtras.h>

#include "ir/clone.h"
#include "ir/eval/known_values.h"
#include "passes/ane/support.h"
#include "passes/legalise/legalise.h"

namespace milane::passes {
namespace {

/// For both branches of a `cond`.
constexpr int64_t mostBranchOps = 32;

/// Copies the blocks of one op to just before it. Unless they replace it, the copies go again.
class Inliner {
 public:
  Inliner(Operation& op, Opset opset) : op_(op), builder_(opset, op) { builder_.moveBefore(op); }
  Inliner(const Inliner&) = delete;
  ~Inliner() {
    for (Operation* copy : llvm::reverse(copies_)) copy->parent()->remove(*copy);
  }

  OpBuilder& builder() { return builder_; }
  int64_t computedOps() const { return computedOps_; }

  /// Gives the copy's outputs.
  Values copy(const Block& block, const Values& arguments = {}) {
    ValueMap map;
    for (std::size_t i = 0; i < arguments.size(); ++i) map[block.param(i)] = arguments[i];
    for (const Operation& op : block) {
      copies_.push_back(&builder_.insert(clone(op, map)));
      computedOps_ += isStoredConstant(&op) ? 0 : 1;
    }
    Values outputs;
    for (const Operand& output : block.outputs()) {
      outputs.push_back(map.try_emplace(output.value(), output.value()).first->second);
    }
    return outputs;
  }

  /// Erases the op. Returns true.
  bool replaceBy(const Values& results) {
    for (auto&& [old, fresh] : llvm::zip(op_.results(), results)) old.replaceAllUsesWith(fresh);
    copies_.clear();
    op_.parent()->remove(op_);
    return true;
  }

 private:
  Operation& op_;
  OpBuilder builder_;
  std::vector<Operation*> copies_;
  int64_t computedOps_ = 0;
};

/// while_loop -> a copy of its body for each trip, if the condition of every trip follows from
/// constants, the copies fit in `budget`, and nothing in it has effects. Exact.
bool unrollLoop(Operation& loop, Opset opset, int64_t& budget) {
  Inliner inliner(loop, opset);
  KnownValues known;
  Values carried = loop.operandList("loop_vars");
  for (int64_t trips = 0; std::max(trips, inliner.computedOps()) <= budget; ++trips) {
    const std::optional<Datum> verdict = known.datumOf(*inliner.copy(loop.block(0), carried)[0]);
    if (!verdict || std::get<Tensor>(*verdict).size() != 1) return false;
    if (Elements<bool>(std::get<Tensor>(*verdict))[0]) {
      carried = inliner.copy(loop.block(1), carried);
      continue;
    }
    for (auto&& [result, last] : llvm::zip(loop.results(), carried)) {
      if (!compatible(result.type, last->type)) return false;
    }
    budget -= inliner.computedOps();
    return inliner.replaceBy(carried);
  }
  return false;
}

/// It suits the ANE, so no data can make it fail, and it is no product or convolution.
bool isCheap(const Operation& op, Chip chip) {
  return suitsAneInHalf(op, chip) && op.def()->axes != AxisRule::fixed &&
         op.def()->axes != AxisRule::contracted;
}

/// cond(pred, a, b) -> select(pred, a, b), with both branches computed, if they are short, cheap
/// and give tensors of the same known shapes. Exact.
bool selectBranch(Operation& cond, Opset opset, Chip chip) {
  int64_t count = 0;
  for (const Block& branch : cond.blocks()) {
    for (const Operation& op : branch) {
      if (!isStoredConstant(&op) && (!isCheap(op, chip) || ++count > mostBranchOps)) return false;
    }
    for (auto&& [output, result] : llvm::zip(branch.outputs(), cond.results())) {
      if (!hasAneType(result) || output.value()->type != result.type) return false;
    }
  }
  if (!hasAneType(*cond.operand("pred"))) return false;
  Inliner inliner(cond, opset);
  Values results = inliner.copy(cond.block(0));
  const Values others = inliner.copy(cond.block(1));
  for (std::size_t i = 0; i < results.size(); ++i) {
    Value* pred = inliner.builder().reshape(cond.operand("pred"), Shape(results[i]->rank(), 1));
    results[i] =
        inliner.builder().create(Op::select, {{"cond", pred}, {"a", results[i]}, {"b", others[i]}});
  }
  return inliner.replaceBy(results);
}

}  // namespace

bool flattenControlFlow(Function& function, const PassContext& context) {
  int64_t budget = context.settings.unrolledOps;
  bool hasChanged = false;
  // Each round brings out the loops and branches that were nested one level deeper.
  for (bool goesOn = true; std::exchange(goesOn, false); hasChanged |= goesOn) {
    for (Operation& op : llvm::make_early_inc_range(function.body)) {
      if (op.blockCount() == 0 || op.hasEffects()) continue;
      goesOn |= op.is(Op::cond) ? selectBranch(op, function.opset, context.target)
                                : unrollLoop(op, function.opset, budget);
    }
  }
  return hasChanged;
}

}  // namespace milane::passes
