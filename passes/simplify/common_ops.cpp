// Common subexpressions: an op is replaced by an earlier one that computes the same thing and is in
// scope. Ops with effects are never merged, since two reads of a state or two draws may differ.
#include <algorithm>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "ir/tensor/pool.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

using Arguments = llvm::SmallVector<std::pair<llvm::StringRef, const Value*>, 8>;

/// In the order of their parameters; the values of a variadic one keep their own order.
Arguments sortedArguments(const Operation& op) {
  Arguments arguments;
  for (const Operand& operand : op.operands())
    arguments.emplace_back(operand.param, operand.value());
  std::stable_sort(arguments.begin(), arguments.end(), llvm::less_first());
  return arguments;
}

/// A weight is read in full only when it has a near twin.
unsigned hashOf(const Tensor& tensor, std::size_t (*ofElements)(const Tensor&)) {
  return llvm::hash_combine(llvm::ArrayRef<int64_t>(tensor.shape()), ofElements(tensor));
}

unsigned hashOf(const Operation& op) {
  if (op.is(Op::const_)) return hashOf(*op.result()->constant(), sampleHash);
  const Arguments arguments = sortedArguments(op);
  return llvm::hash_combine(op.def(), llvm::hash_combine_range(arguments.begin(), arguments.end()));
}

bool computeTheSame(const Operation& a, const Operation& b) {
  if (a.def() != b.def()) return false;
  if (a.is(Op::const_)) return *a.result()->constant() == *b.result()->constant();
  return sortedArguments(a) == sortedArguments(b) &&
         std::equal(a.results().begin(), a.results().end(), b.results().begin(), b.results().end(),
                    [](const Value& x, const Value& y) { return x.type == y.type; });
}

/// With its hash beside it, a look-up fetches no op but its twin. This is its own DenseMapInfo.
struct Computation {
  Operation* op;
  unsigned hash;
  /// A constant that stands for all with its sample. The others are under the hash of their whole.
  bool isSampled = false;

  static Computation getEmptyKey() { return {nullptr, 0}; }
  static Computation getTombstoneKey() { return {nullptr, 1}; }
  static unsigned getHashValue(Computation key) { return key.hash; }
  static bool isEqual(Computation a, Computation b) {
    if (a.hash != b.hash || a.isSampled != b.isSampled) return false;
    return a.op == b.op || (a.op && b.op && (a.isSampled || computeTheSame(*a.op, *b.op)));
  }
};

bool isMergeable(const Operation& op) {
  if (op.is(Op::const_)) return op.result()->constant() != nullptr;
  return !op.hasEffects() && op.blockCount() == 0;
}

class Merger {
 public:
  bool hasMerged = false;

  void run(Block& block) {
    std::vector<Computation> added;
    for (Operation& op : llvm::make_early_inc_range(block)) {
      for (Block& nested : op.blocks()) run(nested);
      if (!isMergeable(op)) continue;
      auto [earlier, isNew] = inScope_.insert({&op, hashOf(op), op.is(Op::const_)});
      if (!isNew && earlier->isSampled && !computeTheSame(*earlier->op, op)) {
        std::tie(earlier, isNew) =
            inScope_.insert({&op, hashOf(*op.result()->constant(), wholeHash)});
      }
      if (isNew) {
        added.push_back(*earlier);
        continue;
      }
      for (std::size_t i = 0; i < op.resultCount(); ++i) {
        op.result(i)->replaceAllUsesWith(earlier->op->result(i));
      }
      if (op.pin) earlier->op->pin = op.pin;
      block.remove(op);
      hasMerged = true;
    }
    if (!block.parent()) return;
    for (const Computation computation : added) inScope_.erase(computation);
  }

 private:
  llvm::DenseSet<Computation, Computation> inScope_;
};

}  // namespace

bool mergeCommonOps(Function& function) {
  Merger merger;
  merger.run(function.body);
  return merger.hasMerged;
}

}  // namespace milane::passes
