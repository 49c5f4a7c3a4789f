#include "passes/simplify/parts.h"

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

/// The slice takes all of `axis`, however long that is.
bool takesAll(const Call& slice, int64_t axis) {
  const auto at = [&](std::string_view param) { return slice.integers(param)[axis]; };
  if (slice.op().is(Op::slice_by_size)) return at("begin") == 0 && at("size") == -1;
  return (at("begin") == 0 || at("begin_mask")) && at("end_mask") && at("stride") == 1 &&
         !at("squeeze_mask");
}

std::vector<Cuts> partsOfSplit(Call& split) {
  const int64_t axis = split.axis("axis", split.rank("x"));
  if (split.shape("x")[axis] == unknownSize) return {};
  std::vector<Cuts> parts;
  int64_t first = 0;
  for (const Type& type : split.infer()) {
    Cuts& cuts = parts.emplace_back();
    for (const int64_t size : type.shape) cuts.push_back({0, size});
    cuts[axis].first = std::exchange(first, first + type.shape[axis]);
  }
  return parts;
}

}  // namespace

std::vector<Cuts> partsTakenBy(const Operation& op) try {
  if (!op.def() || !(op.is(Op::slice_by_index) || op.is(Op::slice_by_size) || op.is(Op::split)))
    return {};
  const auto isFixed = [](const Operand& o) { return o.param == "x" || o.value()->constant(); };
  if (!llvm::all_of(op.operands(), isFixed)) return {};
  StaticCall call(op);
  if (op.is(Op::split)) return partsOfSplit(call);
  Cuts cuts = op.is(Op::slice_by_index) ? cutsByIndex(call) : cutsBySize(call);
  for (int64_t axis = 0; axis < std::ssize(cuts); ++axis) {
    if (call.shape("x")[axis] == unknownSize && !takesAll(call, axis)) return {};
    if (cuts[axis].count == 1) cuts[axis].step = 1;
  }
  return {cuts};
} catch (const Error&) {
  return {};  // Folding has brought out a bad bound, which must still fail.
}

std::optional<Join> joinOf(const Operation* op) {
  if (!op || !op->def() || !(op->is(Op::concat) || op->is(Op::stack))) return std::nullopt;
  const int64_t rank = op->result()->rank();
  const std::optional<int64_t> axis = axisOf(*op, rank);
  const std::optional<bool> takesTurns = interleaves(*op);
  if (!axis || !takesTurns) return std::nullopt;
  return Join{op->operandList("values"), *axis, *takesTurns, op->operand("values")->rank() < rank};
}

std::optional<int64_t> axisOf(const Operation& op, int64_t rank) {
  const std::optional<double> axis = uniformValue(*op.operand("axis"));
  if (!axis) return std::nullopt;
  return (static_cast<int64_t>(*axis) + rank) % rank;
}

std::optional<bool> interleaves(const Operation& op) {
  const Value* flag = op.operand("interleave");
  if (flag && !flag->constant()) return std::nullopt;
  return flag && uniformValue(*flag) != 0;
}

}  // namespace milane::passes
