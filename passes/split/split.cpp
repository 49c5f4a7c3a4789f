// Visits each op once, in program order, and the ops that replace it straight after. So an op finds
// its operands in their final pieces.
#include "passes/split/split.h"

#include <llvm/ADT/STLExtras.h>

#include "passes/ane/support.h"
#include "passes/simplify/parts.h"
#include "passes/simplify/simplify.h"
#include "passes/split/cures.h"

namespace milane::passes {
namespace {

using namespace split;

class Splitter {
 public:
  Splitter(Function& function, Chip chip, const target::Limits& limits)
      : body_(function.body), chip_(chip), cutter_(function, limits) {}

  bool run() {
    bool hasChanged = false;
    for (Operation* op = &body_.front(); !op->isTerminator();) {
      const Values results = cure(*op);
      Operation* next = cutter_.takeFirstMade();
      if (!next || results.empty()) next = &body_.next(*op);
      if (!results.empty()) replace(*op, results);
      hasChanged |= !results.empty();
      op = next;
    }
    return hasChanged;
  }

 private:
  Values cure(Operation& op) {
    if (!op.def() || op.opset || op.resultCount() == 0 || isStoredConstant(&op)) return {};
    const int64_t pieces = piecesNeededBy(op);
    const bool isHigh = hasHighRank(op);
    const bool isWide = hasLargeWindow(op, cutter_.limits());
    const bool isLong = pieces > 1 || hasLongInnerAxis(op, cutter_.limits());
    if (!(isHigh || isWide || isLong) || !fitsAneButForSize(op, chip_)) return {};

    cutter_.moveBefore(op);
    if (op.is(Op::stack)) return stackToConcat(op);
    if (isHigh) return lowerRank(op, cutter_);
    if (isWide) return shrinkWindow(op, cutter_);
    if (pieces > mostPieces) return {};
    return isBetterOnCpu(op) ? bundleParts(op) : cutLongAxis(op, cutter_);
  }

  int64_t piecesNeededBy(const Operation& op) const {
    int64_t most = 1;
    const auto count = [&](const Value& v) {
      if (!isWeight(v)) most = std::max(most, cutter_.pieceCount(v.shape()));
    };
    llvm::for_each(op.results(), count);
    for (const Operand& operand : op.operands()) count(*operand.value());
    return most;
  }

  /// `op` only moves data that is whole on the CPU already, or that only the CPU wants.
  bool isBetterOnCpu(const Operation& op) const {
    if (!op.def()->movesElements && !op.is(Op::pad)) return false;
    bool startsOnCpu = false;
    for (const Operand& operand : op.operands()) {
      if (cutter_.isInPieces(*operand.value())) return false;
      startsOnCpu |= cutter_.isOversize(*operand.value());
    }
    return startsOnCpu || llvm::none_of(op.result()->uses(), [&](const Operand& use) {
             return use.user().def() && fitsAneButForSize(use.user(), chip_);
           });
  }

  /// concat(x...) -> concat(concat(x...)...), where a port for each part would take further steps.
  Values bundleParts(const Operation& op) {
    const std::optional<Join> join = joinOf(&op);
    if (!join || join->interleaves || std::ssize(join->parts) <= target::mostPorts) return {};
    std::vector<Values> bundles;
    int64_t room = 0;
    for (Value* part : join->parts) {
      const Operation* source = part->producer();
      if (!source || !isStatic(part->shape()) || !fitsAne(*source, chip_)) return {};
      const int64_t size = part->shape()[join->axis];
      if (size > room || bundles.empty()) {
        bundles.emplace_back();
        room = cutter_.pieceLength();
      }
      bundles.back().push_back(part);
      room -= size;
    }
    if (bundles.size() == 1 || bundles.size() == join->parts.size()) return {};
    Values pieces;
    for (const Values& bundle : bundles) pieces.push_back(cutter_.join(bundle, join->axis));
    return {cutter_.join(pieces, join->axis)};
  }

  /// stack(x...) -> concat(reshape(x)...), which has cures.
  Values stackToConcat(const Operation& op) {
    const std::optional<Join> stack = joinOf(&op);
    if (!stack) return {};
    Shape shape = op.result()->shape();
    shape[stack->axis] = 1;
    Values parts;
    for (Value* part : stack->parts) parts.push_back(cutter_.regroup(part, shape));
    return {cutter_.join(parts, stack->axis)};
  }

  void replace(Operation& op, const Values& results) {
    for (const auto [old, fresh] : llvm::zip(op.results(), results)) {
      if (old.type != fresh->type) {
        throw std::logic_error(
            fmt::format("splitting {} turned {} into {}", op.name(), old.type, fresh->type));
      }
      if (fresh->name.empty() && !fresh->constant()) fresh->name = old.name;
      old.replaceAllUsesWith(fresh);
    }
    body_.remove(op);
  }

  Block& body_;
  Chip chip_;
  Cutter cutter_;
};

}  // namespace

bool splitToFit(Function& function, Chip chip, const target::Limits& limits) {
  if (!Splitter(function, chip, limits).run()) return false;
  removeDeadCode(function);
  if (mergeCommonOps(function)) removeDeadCode(function);
  return true;
}

}  // namespace milane::passes
