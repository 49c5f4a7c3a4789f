#include "passes/rewrite/rewriter.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/walk.h"
#include "support/diagnostics.h"

namespace milane::passes {
namespace {

/// Reading a state or drawing a random number matters only if the result is used.
bool leavesTrace(const Operation& op) {
  if (!op.def() || op.def()->effect == Effect::writesState) return true;
  return llvm::any_of(op.blocks(), [](const Block& block) {
    return std::any_of(block.begin(), block.end(), leavesTrace);
  });
}

bool isDead(const Operation& op) {
  return llvm::all_of(op.results(), std::mem_fn(&Value::isUnused)) && !leavesTrace(op);
}

/// For each op, the patterns that may start from it, in order.
using PatternsByRoot = std::array<llvm::SmallVector<const Pattern*>, opCount>;

PatternsByRoot sortedByRoot(std::span<const Pattern> patterns, const PassContext& context) {
  PatternsByRoot sorted;
  for (const Pattern& pattern : patterns) {
    if (context.disabledPatterns.contains(pattern.name)) continue;
    for (std::size_t root = 0; root < opCount; ++root) {
      if (!pattern.root || pattern.root == static_cast<Op>(root)) sorted[root].push_back(&pattern);
    }
  }
  return sorted;
}

}  // namespace

int64_t constantElementsOf(const Function& function) {
  int64_t count = 0;
  function.body.walk([&](const Operation& op) {
    if (op.is(Op::const_)) count += std::max<int64_t>(elementCount(op.result()->shape()), 0);
  });
  return count;
}

bool Rewriter::reserve(int64_t elements) {
  if (!constantElements_ && elements <= 0) return true;
  if (!constantElements_) constantElements_ = constantElementsOf(function_);
  if (elements > 0 && *constantElements_ + elements > context_.mostConstantElements) return false;
  *constantElements_ += elements;
  return true;
}

bool Rewriter::replace(Operation& op, llvm::ArrayRef<Value*> values) {
  for (std::size_t i = 0; i < op.resultCount(); ++i) replaceUses(*op.result(i), *values[i]);
  erase(op);
  return true;
}

void Rewriter::replaceUses(Value& old, Value& fresh) {
  if (old.dtype() != fresh.dtype() || old.rank() != fresh.rank()) {
    throw std::logic_error(fmt::format("a rewrite of {} turned {} into {}", old.producer()->name(),
                                       old.type, fresh.type));
  }
  // An unknown size can hide a wrong declaration from the verifier, until it is refined.
  if (!compatible(old.type, fresh.type)) {
    fail(old.location, Code::shapeMismatch, "'{}' is declared as {}, but its operands make it {}",
         old.name, old.type, fresh.type);
  }
  if (fresh.name.empty() && fresh.producer()) {
    fresh.name = old.name;
    fresh.producer()->isInline &= fresh.name.empty();
  }
  changed(old);
  old.replaceAllUsesWith(&fresh);
}

void Rewriter::setOperand(Operation& op, std::string_view param, Value* value) {
  Value* old = op.operand(param);
  if (value) {
    op.setOperand(param, value);
  } else {
    op.removeOperand(param);
  }
  if (old) revisitAfterRelease(*old);
  revisit(&op);
  for (Value& result : op.results()) changed(result);
}

void Rewriter::changed(Value& value) {
  revisit(value.producer());
  for (Operand& use : value.uses()) revisit(&use.user());
}

void Rewriter::erase(Operation& op) {
  std::vector<Operation*> erased;
  walkWithin(op, [&](Operation& inner) { erased.push_back(&inner); });
  for (Operation* inner : erased) {
    for (Operand& operand : inner->operands()) {
      Value* value = operand.value();
      operand.set(nullptr);
      revisitAfterRelease(*value);
    }
  }
  for (Operation* inner : erased) dequeue(inner);
  op.parent()->remove(op);
}

void Rewriter::inserted(Operation& op) {
  walkWithin(op, [&](Operation& inner) { revisit(&inner); });
}

void Rewriter::revisit(Operation* op) {
  if (op && op->isTerminator()) op = op->parent()->parent();
  if (!op || op->mark != 0) return;
  queue_.push_back(op);
  op->mark = static_cast<std::uint32_t>(queue_.size());
}

void Rewriter::dequeue(Operation* op) {
  if (op->mark != 0) queue_[std::exchange(op->mark, 0) - 1] = nullptr;
}

void Rewriter::revisitAfterRelease(Value& value) {
  revisit(value.producer());
  if (value.hasOneUse()) revisit(&value.uses().front().user());
}

Patterns joined(std::initializer_list<std::span<const Pattern>> lists) {
  Patterns all;
  for (const auto& list : lists) llvm::append_range(all, list);
  return all;
}

bool applyPatterns(Function& function, std::span<const Pattern> patterns,
                   const PassContext& context) {
  Rewriter rewriter(function, context);
  function.body.walk([&](Operation& op) { rewriter.revisit(&op); });
  const PatternsByRoot byRoot = sortedByRoot(patterns, context);
  // Patterns that undo each other are a bug, which must not show as a hang.
  const std::size_t mostRewrites = 1000 * (rewriter.queue_.size() + 100);
  std::size_t rewrites = 0;
  bool hasErased = false;
  for (std::size_t next = 0; next < rewriter.queue_.size(); ++next) {
    Operation* op = rewriter.queue_[next];
    if (!op) continue;
    rewriter.dequeue(op);
    if (!op->def()) continue;
    if (isDead(*op)) {
      rewriter.erase(*op);
      hasErased = true;
      continue;
    }
    if (op->is(Op::const_) || op->pin) continue;
    rewriter.moveBefore(*op);
    const Location location = context.onPattern ? op->location : Location();
    for (const Pattern* pattern : byRoot[static_cast<int>(op->kind())]) {
      if (!pattern->apply(*op, rewriter)) continue;
      if (context.onPattern) context.onPattern(pattern->name, location);
      if (++rewrites <= mostRewrites) break;
      throw std::logic_error(fmt::format("the pattern {} does not settle", pattern->name));
    }
  }
  return hasErased || rewrites > 0;
}

}  // namespace milane::passes
