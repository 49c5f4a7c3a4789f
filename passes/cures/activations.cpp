// The chip's tables for silu, gelu and sigmoid are several times coarser than its table for tanh,
// and coarsest near zero, where a gated layer works. `fuse` has run by now, and does not run again.
#include <numbers>

#include "ir/eval/known_values.h"
#include "passes/cures/cures.h"
#include "passes/legalise/legalise.h"
#include "passes/rewrite/expression.h"

namespace milane::passes {
namespace {

/// The typical absolute error of the op's table; 0 for an op that has no finer form.
double tableErrorOf(const Operation& op) {
  if (op.is(Op::silu)) return 0.007;
  if (op.is(Op::gelu)) return 0.003;
  return op.is(Op::sigmoid) ? 0.0015 : 0;
}

/// The u for which the op's gate is (1 + tanh(u)) / 2.
Expression argumentOf(const Operation& op, const Expression& x, const Expression& half) {
  if (!op.is(Op::gelu)) return half;
  const StaticCall call(op);
  const std::string_view mode = call.text("mode");
  if (mode == "SIGMOID_APPROXIMATION") return x * (1.702 / 2);
  // The gate is 0 or 1 long before the cube would overflow.
  const Expression inside = unary(Op::clip, x, {{"alpha", -8.0}, {"beta", 8.0}});
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // For the exact mode, this form is within 0.0005, which is less than the table of tanh adds.
  return inside * (inside * inside * (slope * 0.044715) + slope);
}

}  // namespace

void refineActivations(Patient& patient) {
  Treatment& treatment = patient.treatment;
  OpBuilder builder(patient.function.opset, patient.function.body.terminator());
  for (Operation& op : patient.function.body) {
    const double error = tableErrorOf(op);
    if (error == 0 || !hasAneOperands(op)) continue;
    Value& result = *op.result();
    const double typical = patient.extents.lookup(&result).typical;
    treatment.hasCoarseTables |= error > treatment.goal * typical;
    // A few large elements can hide how small the others are, so the bar is lower here.
    if (treatment.level < Treatment::Level::activations || error * 16 < treatment.goal * typical)
      continue;
    patient.note(result, fmt::format("took {} through tanh, whose table is finer", op.name()));
    builder.moveBefore(op);
    const Expression x = op.operand("x");
    const Expression half = x * 0.5;
    const Expression gate = unary(Op::tanh, argumentOf(op, x, half));
    Value* refined = (op.is(Op::sigmoid) ? gate * 0.5 + 0.5 : half * gate + half).build(builder);
    refined->name = result.name;
    result.replaceAllUsesWith(refined);
  }
}

}  // namespace milane::passes
