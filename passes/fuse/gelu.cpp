// GELU and SiLU: `x` times a gate, which rises from 0 to 1 with `x`.
#include <numbers>

#include <llvm/ADT/STLExtras.h>

#include "passes/fuse/formula.h"
#include "passes/fuse/fuse.h"

namespace milane::passes {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// Programs give the irrational constants to four digits or so, and fp16 rounds them again.
double toleranceFor(const Value& x) { return x.dtype() == fp16 ? 1e-3 : 2e-4; }

/// `argument` is `scale * sqrt(2 / pi) * (x + 0.044715 x^3)`.
bool isCubic(const Sum& argument, const Value* x, double scale) {
  const double slope = scale * sqrt2 * inv_sqrtpi;
  return argument.is({{slope, {x}}, {slope * 0.044715, {x, x, x}}}, toleranceFor(*x));
}

/// What `op` computes from `x` through `gate`: a mode of `gelu`, "silu", or empty for neither.
std::string_view recognise(const Operation& op, const Operation& gate, const Value* x) {
  Formula formula(op, *x);
  const Sum whole = formula.read(op.result());
  const Value* g = gate.result();
  const bool fits =
      gate.is(Op::sigmoid) ? whole.is({{1, {x, g}}}) : whole.is({{0.5, {x}}, {0.5, {x, g}}});
  if (!fits) return {};
  const Sum argument = formula.readInside(gate);
  if (!formula.isPrivate()) return {};

  if (gate.is(Op::erf)) return argument.is({{1 / sqrt2, {x}}}, toleranceFor(*x)) ? "EXACT" : "";
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  const double scale = gate.is(Op::tanh) ? 1 : 2;
  if (isCubic(argument, x, scale)) return "TANH_APPROXIMATION";
  if (argument.is({{scale * 1.702 / 2, {x}}}, toleranceFor(*x))) return "SIGMOID_APPROXIMATION";
  return argument.is({{scale / 2, {x}}}) ? "silu" : "";
}

/// x / 2 * (1 + erf(x / sqrt(2)))                       -> gelu(x, "EXACT")
/// x / 2 * (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3)))  -> gelu(x, "TANH_APPROXIMATION")
/// x * sigmoid(1.702 x)                                 -> gelu(x, "SIGMOID_APPROXIMATION")
/// x * sigmoid(x)                                       -> silu(x)
///
/// In any association and order, and with sigmoid(2u) for (1 + tanh(u)) / 2 or the reverse, if no
/// step has another user. The constants become exact, and only the result is rounded.
bool fuseGate(Operation& op, Rewriter& rewriter) {
  if (!isArithmetic(op)) return false;
  const Values outside = ingredientsOf(op.result());
  for (const Value* value : outside) {
    const Operation* gate = value->producer();
    if (!gate || !(gate->is(Op::erf) || gate->is(Op::tanh) || gate->is(Op::sigmoid))) continue;
    for (Value* x : ingredientsOf(gate->operand("x"))) {
      if (!llvm::is_contained(outside, x)) continue;
      const std::string_view kind = recognise(op, *gate, x);
      if (kind.empty()) continue;
      if (kind == "silu") return rewriter.replace(op, rewriter.create(Op::silu, {{"x", x}}));
      return rewriter.replace(op, rewriter.create(Op::gelu, {{"x", x}, {"mode", kind}}));
    }
  }
  return false;
}

}  // namespace

std::span<const Pattern> geluPatterns() {
  static constexpr Pattern patterns[] = {{"fuse-gate", anyOp, fuseGate}};
  return patterns;
}

}  // namespace milane::passes
