// Work that need not be inside a `cond` or a `while_loop`. No rounding changes, and ops with
// effects keep their order.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>

#include "passes/rewrite/match.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// cond(constant) -> the ops of the branch that it takes.
bool inlineTakenBranch(Operation& op, Rewriter& rewriter) {
  const std::optional<double> pred = uniformValue(*op.operand("pred"));
  if (!pred) return false;
  Block& branch = op.block(pred == 0 ? 1 : 0);
  Values outputs;
  for (auto&& [output, result] : llvm::zip(branch.outputs(), op.results())) {
    if (!compatible(output.value()->type, result.type)) return false;
    outputs.push_back(output.value());
  }
  for (Operation& inner : llvm::make_early_inc_range(branch)) rewriter.insert(branch.remove(inner));
  return rewriter.replace(op, outputs);
}

/// A loop stops carrying a tensor that its body gives back as it was: the blocks and the loop's
/// users read the initial value instead. A loop must carry something, so one may stay.
bool dropUnchangedCarried(Operation& op, Rewriter& rewriter) {
  const Values starts = op.operandList("loop_vars");
  Values nexts;
  for (const Operand& output : op.block(1).outputs()) nexts.push_back(output.value());
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const bool isUnchanged = nexts[i] == op.block(1).param(i) || nexts[i] == starts[i];
    if (!isUnchanged || !starts[i]->type.isTensor()) kept.push_back(i);
  }
  if (kept.empty()) kept.push_back(0);
  if (kept.size() == starts.size()) return false;

  auto loop = std::make_unique<Operation>(op.name(), op.def(), op.location);
  loop->attributes = op.attributes;
  loop->opset = op.opset;
  Values results = starts;
  for (const std::size_t i : kept) {
    loop->addOperand("loop_vars", starts[i]);
    results[i] = loop->addResult({}, op.result(i)->type, op.result(i)->location);
  }
  for (Block& old : op.blocks()) {
    Block& block = loop->addBlock();
    Values params = starts;
    for (const std::size_t i : kept) {
      params[i] = block.addParam(old.param(i)->name, old.param(i)->type, old.param(i)->location);
    }
    for (auto&& [from, to] : llvm::zip(old.params(), params)) from.replaceAllUsesWith(to);
    for (Operation& inner : llvm::make_early_inc_range(old)) block.append(old.remove(inner));
    for (auto&& [i, output] : llvm::zip(llvm::seq<std::size_t>(0, starts.size()), old.outputs())) {
      if (&old == &op.block(0) || std::ranges::binary_search(kept, i)) {
        block.addOutput(output.param, output.value());
      }
    }
  }
  rewriter.insert(std::move(loop));
  return rewriter.replace(op, results);
}

/// No data can make it fail: the verifier has seen all of its sizes and settings, and it neither
/// takes indices nor divides integers.
bool cannotFail(const Operation& op) {
  const Fails fails = op.def()->fails;
  if (fails == Fails::onData) return false;
  if (fails == Fails::onIntegers && !isFloat(op.result()->dtype())) return false;
  return llvm::all_of(op.operands(), [&](const Operand& operand) {
    const Value& value = *operand.value();
    return value.constant() ||
           (op.def()->param(operand.param)->role == Role::data && isStatic(value.shape()));
  });
}

/// An op in a loop that uses nothing that the loop computes -> before the loop. The loop may run
/// no times, so the op must have no effects and be unable to fail.
bool hoistInvariant(Operation& op, Rewriter& rewriter) {
  Block& block = *op.parent();
  Operation* loop = block.parent();
  if (!loop || !loop->is(Op::while_loop) || !cannotFail(op) || op.hasEffects()) return false;
  const auto varies = [&](const Operand& operand) {
    const Value* value = operand.value();
    if (value->producer()) return value->producer()->parent() == &block && !value->constant();
    return llvm::any_of(block.params(), [&](const Value& param) { return &param == value; });
  };
  if (llvm::any_of(op.operands(), varies)) return false;
  rewriter.moveBefore(*loop);
  for (const Operand& operand : op.operands()) {
    Operation* constant = operand.value()->producer();
    if (constant && constant->parent() == &block) rewriter.insert(block.remove(*constant));
  }
  for (Value& result : rewriter.insert(block.remove(op)).results()) rewriter.changed(result);
  return true;
}

}  // namespace

std::span<const Pattern> controlFlowPatterns() {
  static constexpr Pattern patterns[] = {
      {"inline-taken-branch", Op::cond, inlineTakenBranch},
      {"drop-unchanged-carried", Op::while_loop, dropUnchangedCarried},
      {"hoist-invariant", anyOp, hoistInvariant},
  };
  return patterns;
}

}  // namespace milane::passes
