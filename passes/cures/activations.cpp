// The chip's tables for silu, gelu and sigmoid are several times coarser than its table for tanh,
// and coarsest near zero, where a gated layer works. `fuse` has run by now, and does not run again.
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

/// The u for which the op's gate is (1 + tanh(u)) / 2. The table's chords lie inside the curve, and
/// a slope that is 0.2% steeper takes that bias out.
Expression argumentOf(const Operation& op, const Expression& x) {
  constexpr double slope = 0.501;
  if (!op.is(Op::gelu)) return x * slope;
  const StaticCall call(op);
  const std::string_view mode = call.text("mode");
  if (mode == "SIGMOID_APPROXIMATION") return x * (1.702 * slope);
  // The gate is 0 or 1 long before the cube would overflow.
  const Expression inside = unary(Op::clip, x, {{"alpha", -8.0}, {"beta", 8.0}});
  // These pairs give the least squared error on the simulator, for normally distributed x.
  const auto [linear, cubic] =
      mode == "EXACT" ? std::pair(0.8008, 0.0351) : std::pair(0.7998, 0.0354);
  return inside * (inside * inside * cubic + linear);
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
    const Expression twice = unary(Op::tanh, argumentOf(op, x)) + 1;
    Value* refined = (op.is(Op::sigmoid) ? twice * 0.5 : twice * (x * 0.5)).build(builder);
    refined->name = result.name;
    result.replaceAllUsesWith(refined);
  }
}

}  // namespace milane::passes
