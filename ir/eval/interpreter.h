// Runs a function on the CPU. It defines what a program means: each op is computed in fp32, and its
// result is rounded to the declared type.
#pragma once

#include <functional>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "ir/eval/datum.h"
#include "ir/module.h"
#include "milane/program.h"

namespace milane::ir {

class Interpreter {
 public:
  /// Sees the results of each op other than `const`, as soon as it has run.
  using Observer = std::function<void(const Operation&, const Data& results)>;

  /// `function` is verified, and must outlive this unchanged. Throws Error if an op is opaque.
  explicit Interpreter(const Function& function);

  /// Returns the outputs and the last value of each state. Throws Error for bad inputs, or at the
  /// op that cannot run on them. Several threads may call it at once.
  Tensors run(const Tensors& inputs, const Observer& observe = {}) const;

 private:
  class Frame;
  void findLastUses(const Block& block, std::vector<const Value*>& usedFromOutside);

  const Function& function_;
  std::vector<Port> inputs_;
  /// The values that nothing needs once an op has run.
  llvm::DenseMap<const Operation*, llvm::SmallVector<const Value*, 2>> lastUses_;
};

}  // namespace milane::ir
