// Runs a function on the CPU, under any Arithmetic.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include <llvm/ADT/DenseMap.h>

#include "ir/build_info.h"
#include "ir/eval/arithmetic.h"
#include "ir/module.h"
#include "milane/program.h"

namespace milane::ir {

class Interpreter {
 public:
  /// Sees the results of each op other than `const`, as soon as it has run.
  using Observer = std::function<void(const Operation&, const Data& results)>;

  /// `function` is verified, and must outlive this unchanged. Throws Error if an op is opaque.
  explicit Interpreter(const Function& function, Integers integers = Integers::wrapping);

  /// Returns the outputs and the last value of each state. Throws Error for bad inputs, or at the
  /// op that cannot run on them. Several threads may call it at once.
  Tensors run(const Tensors& inputs, Arithmetic& arithmetic, const Observer& observe = {}) const;
  /// The same, as declared.
  Tensors run(const Tensors& inputs, const Observer& observe = {}) const;

  class Run;

 private:
  void findLastUses(const Block& block, std::vector<const Value*>& usedFromOutside);

  const Function& function_;
  Integers integers_;
  std::vector<Port> inputs_;
  /// The values that nothing needs once an op has run.
  llvm::DenseMap<const Operation*, llvm::SmallVector<const Value*, 2>> lastUses_;
  /// Compressed tables, once they are expanded. A run would otherwise expand all for a few rows.
  struct Table {
    std::once_flag isExpanded;
    Data results;
  };
  llvm::DenseMap<const Operation*, std::shared_ptr<Table>> tables_;
};

/// The values of one run. Two of these can go through a function side by side, op by op.
class Interpreter::Run final : public Environment {
 public:
  Run(const Interpreter& interpreter, const Tensors& inputs, Arithmetic& arithmetic,
      Observer observe = {});

  /// Runs `op`, which is the next one of its block.
  void execute(const Operation& op);
  /// Frees the values that nothing needs after `op`.
  void release(const Operation& op);
  /// Gives `value` a datum, in place of any that it has.
  void bind(const Value& value, Datum datum);
  /// Once every op has run.
  Tensors outputs();

  Type typeOf(const Value& value) override;
  std::optional<Datum> datumOf(const Value& value) override;
  Data runBlock(const Block& block, Data arguments) override;
  DType heldAs(DType declared) const override { return arithmetic_.heldAs(declared); }

 private:
  const Interpreter& interpreter_;
  Arithmetic& arithmetic_;
  Observer observe_;
  llvm::DenseMap<const Value*, Datum> data_;
  std::vector<std::pair<std::string, State>> states_;
};

}  // namespace milane::ir
