// Ops that give a part of their result from the same part of their operands.
#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/ops/named_axes.h"
#include "passes/legalise/legalise.h"
#include "passes/speed/speed.h"

namespace milane::passes {
namespace {

/// The axis of an operand that is cut along with `axis` of the result; nothing if it is read whole.
std::optional<int64_t> cutAxisOf(const Operation& op, const Operand& operand, int64_t axis) {
  const Value& value = *operand.value();
  const int64_t rank = op.result()->rank();
  if (op.def()->param(operand.param)->role != Role::data ||
      (op.is(Op::linear) && operand.param != "x"))
    return std::nullopt;
  int64_t own = axis - (rank - value.rank());
  if (op.is(Op::matmul) && axis == rank - 2) {
    if (operand.param == "y") return std::nullopt;
    own += StaticCall(op).flag("transpose_x");
  }
  if (op.is(Op::matmul) && axis == rank - 1) {
    if (operand.param == "x") return std::nullopt;
    own -= StaticCall(op).flag("transpose_y");
  }
  return own >= 0 && value.shape()[own] > 1 ? std::optional(own) : std::nullopt;
}

}  // namespace

std::vector<Run> evenRuns(int64_t count, int64_t runCount) {
  std::vector<Run> runs;
  for (int64_t i = 0; i < runCount; ++i) {
    const int64_t first = count * i / runCount;
    runs.push_back({first, count * (i + 1) / runCount - first});
  }
  return runs;
}

bool worksByParts(const Operation& op, int64_t axis) {
  if (!op.def() || op.resultCount() != 1 || !hasAneOperands(op)) return false;
  const int64_t rank = op.result()->rank();
  if (op.is(Op::linear)) return axis < rank - 1;
  if (op.is(Op::matmul))
    return axis < rank - 1 && op.operand("x")->rank() > 1 && op.operand("y")->rank() > 1;
  if (op.is(Op::softmax)) return StaticCall(op).axis("axis", rank) != axis;
  if (op.is(Op::layer_norm)) return !llvm::is_contained(namedAxes(StaticCall(op)), axis);
  return op.def()->axes == AxisRule::elementwise;
}

Value* onParts(const Operation& op, int64_t axis, PartOf partOf, OpBuilder& builder) {
  std::vector<NamedArgument> arguments;
  for (const Operand& operand : op.operands()) {
    const std::optional<int64_t> own = cutAxisOf(op, operand, axis);
    arguments.emplace_back(operand.param, own ? partOf(operand.value(), *own) : operand.value());
  }
  const Location before = std::exchange(builder.location, op.location);
  Value* part = builder.createOp(op.kind(), arguments).result();
  builder.location = before;
  return part;
}

}  // namespace milane::passes
