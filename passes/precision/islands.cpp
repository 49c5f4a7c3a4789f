// An author who casts up to fp32 for a few ops of an fp16 model had a reason. Such an island stays
// in fp32, unless milane keeps its answer in another way: by the forms that it gives a norm and a
// softmax, or by measuring it on inputs that are like real ones.
#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "passes/analysis/bounds.h"
#include "passes/ane/support.h"
#include "passes/cures/treatment.h"
#include "passes/precision/precision.h"

namespace milane::passes {
namespace {

bool computes(const Operation& op) {
  return op.def() && !isStoredConstant(&op) && !op.def()->movesElements && !op.is(Op::cast) &&
         op.def()->effect == Effect::none && op.resultCount() > 0 && op.result()->type.isTensor();
}

bool multiplies(const Operation* op) { return op->def()->work != nullptr; }

struct Island {
  /// In program order.
  std::vector<Operation*> ops;
  bool meetsHalves = false;
};

/// One op, whose result is rounded to fp16 in any case, or a spelled-out norm, or a masked softmax.
bool isSafe(const std::vector<Operation*>& computing) {
  const auto isMadeOf = [&](Op heart, std::initializer_list<Op> others) {
    return llvm::count_if(computing, [&](const Operation* op) { return op->is(heart); }) > 0 &&
           llvm::all_of(computing, [&](const Operation* op) {
             return op->is(heart) || llvm::is_contained(others, op->kind());
           });
  };
  const auto staysWide = [](const Operand& use) { return use.user().isTerminator(); };
  if (computing.size() == 1) return llvm::none_of(computing[0]->result()->uses(), staysWide);
  const bool takesRoot = llvm::any_of(
      computing, [](const Operation* op) { return op->is(Op::rsqrt) || op->is(Op::sqrt); });
  return isMadeOf(Op::softmax, {Op::add, Op::mul}) ||
         isMadeOf(Op::layer_norm, {Op::add, Op::mul}) ||
         (takesRoot && isMadeOf(Op::reduce_mean, {Op::square, Op::pow, Op::mul, Op::add, Op::rsqrt,
                                                  Op::sqrt, Op::real_div}));
}

std::vector<Island> islandsOf(Block& body) {
  llvm::EquivalenceClasses<Operation*> groups;
  std::vector<Operation*> members;
  for (Operation& op : body) {
    if (!op.def() || isStoredConstant(&op)) continue;
    bool isMember = llvm::any_of(op.results(), [](const Value& v) { return v.dtype() == fp32; });
    for (const Operand& operand : op.operands()) {
      Operation* source = operand.value()->producer();
      if (operand.value()->dtype() != fp32 || isStoredConstant(source)) continue;
      isMember = true;
      if (source) groups.unionSets(&op, source);
    }
    if (isMember) members.push_back(&op);
  }
  llvm::MapVector<Operation*, Island> islands;
  for (Operation* op : members) {
    Island& island = islands[groups.getOrInsertLeaderValue(op)];
    island.ops.push_back(op);
    island.meetsHalves |=
        op->is(Op::cast) && (op->operand("x")->dtype() == fp16 || op->result()->dtype() == fp16);
  }
  std::vector<Island> found;
  for (auto& entry : islands) {
    if (entry.second.meetsHalves) found.push_back(std::move(entry.second));
  }
  return found;
}

}  // namespace

void pinIslands(Function& function, Treatment* treatment) {
  bool hasHalves = false, multipliesHalves = false;
  for (const Operation& op : function.body) {
    if (op.is(Op::cast))
      hasHalves |= op.result()->dtype() == fp16 || op.operand("x")->dtype() == fp16;
    multipliesHalves |= computes(op) && multiplies(&op) && op.result()->dtype() == fp16;
  }
  if (!hasHalves) return;
  const ValueSet unbounded = unboundedValues(function.body);
  for (const Island& island : islandsOf(function.body)) {
    std::vector<Operation*> computing;
    llvm::copy_if(island.ops, std::back_inserter(computing),
                  [](const Operation* op) { return computes(*op); });
    // With all of its products in fp32, it is an fp32 model that has fp16 ports.
    const bool hasProducts = llvm::any_of(computing, multiplies);
    if (computing.empty() || (hasProducts && !multipliesHalves) || isSafe(computing)) continue;
    const bool followsInputs = llvm::any_of(
        computing, [&](const Operation* op) { return unbounded.contains(op->result()); });
    if (treatment && !treatment->samples.empty() && !treatment->keepsIslands &&
        (treatment->hasRealSamples || !followsInputs)) {
      treatment->hasLoweredIslands = true;
      continue;
    }
    for (Operation* op : island.ops) {
      if (!op->is(Op::cast)) pin(*op, "the model is fp16, and its author kept this part in fp32");
    }
  }
}

}  // namespace milane::passes
