// Small local rewrites, and the driver that applies them until none fits.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/DenseMap.h>

#include "ir/module.h"
#include "ir/op_builder.h"
#include "passes/context.h"

namespace milane::passes {

class Rewriter;

/// `apply` checks everything before it changes anything, makes its changes through the Rewriter,
/// and returns whether it made any. New ops go before the op that it is given.
struct Pattern {
  /// Users trace it and switch it off by this.
  std::string_view name;
  /// The op that it starts from, or `anyOp`.
  std::optional<Op> root;
  bool (*apply)(Operation& op, Rewriter& rewriter);
};

using Patterns = std::vector<Pattern>;

/// Any that is not opaque.
inline constexpr std::nullopt_t anyOp = std::nullopt;

Patterns joined(std::initializer_list<std::span<const Pattern>> lists);

/// Tells the driver what changed, so that it looks again only there.
class Rewriter : public OpBuilder {
 public:
  const PassContext& context() const { return context_; }
  const PassSettings& settings() const { return context_.settings; }

  /// Notes that the function's constants grow by `elements`, or shrink. Returns false instead if
  /// they would pass the context's limit.
  bool reserve(int64_t elements);

  /// Moves every use of `op`'s results to `values`, of the same types, and erases it. A value that
  /// has no name takes that of the result. Returns true, for a pattern to return.
  bool replace(Operation& op, llvm::ArrayRef<Value*> values);
  /// The same for a single result. Its op is erased once it is dead.
  void replaceUses(Value& old, Value& fresh);
  /// Changes one argument in a way that keeps the results' types. Null removes it.
  void setOperand(Operation& op, std::string_view param, Value* value);
  /// Nothing uses its results.
  void erase(Operation& op);
  /// Reports that the type of `value` says more than it did, or that its op has moved.
  void changed(Value& value);

 private:
  friend bool applyPatterns(Function& function, std::span<const Pattern> patterns,
                            const PassContext& context);

  Rewriter(Function& function, const PassContext& context)
      : OpBuilder(function.opset, function.body.terminator()),
        function_(function),
        context_(context) {}
  void inserted(Operation& op) override;
  void revisit(Operation* op);
  void dequeue(Operation* op);
  /// `value` has just lost a use: its producer may be dead, or its one other user free to change.
  void revisitAfterRelease(Value& value);

  const Function& function_;
  const PassContext& context_;
  /// Counted when it is first needed.
  std::optional<int64_t> constantElements_;
  /// Every op that was ever queued, in order; null once it is erased or taken. Were it left there,
  /// a new op at the same address would take its turn, and the output would depend on the
  /// allocator. A waiting op's `mark` is its place here, from 1.
  std::vector<Operation*> queue_;
};

/// Applies the first pattern that fits each op, in program order and again wherever something
/// changed, and erases dead ops as it goes. Returns whether the function changed.
///
/// Patterns that undo each other must not be applied together.
bool applyPatterns(Function& function, std::span<const Pattern> patterns,
                   const PassContext& context);

/// The elements of all its `const` ops.
int64_t constantElementsOf(const Function& function);

inline bool removeDeadCode(Function& function) { return applyPatterns(function, {}, {}); }

}  // namespace milane::passes
