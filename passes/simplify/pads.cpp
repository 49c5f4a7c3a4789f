// Borders that one op can add. No rounding changes.
#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "passes/rewrite/match.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {
namespace {

/// The widths before and after every axis.
Shape widthsOf(const Call& pad) {
  Shape widths = pad.integers("pad");
  widths.insert(widths.begin(), 2 * pad.rank("x") - rankOf(widths), 0);
  return widths;
}

/// pad(pad(x, a), b) -> pad(x, a + b), with one mode and value, if nothing else uses the first.
/// Reflections must be on different axes, since the second would mirror the first. Replicated
/// borders must not add up to more than their axis, which is Apple's documented limit.
bool joinPads(Operation& op, Rewriter& rewriter) {
  const Operation* first = soleProducer(op.operand("x"), Op::pad);
  const auto isFixed = [](const Operand& o) { return o.param == "x" || o.value()->constant(); };
  if (!first || !llvm::all_of(op.operands(), isFixed) ||
      !llvm::all_of(first->operands(), isFixed)) {
    return false;
  }
  StaticCall inner(*first);
  StaticCall outer(op);
  try {
    inner.infer();
    outer.infer();
  } catch (const Error&) {
    return false;  // Folding has brought out a bad width, which must still fail.
  }
  const std::string_view mode = outer.text("mode");
  const Tensor& value = outer.tensor("constant_val");
  if (inner.text("mode") != mode) return false;
  if (mode == "constant" && inner.tensor("constant_val") != value) return false;

  const Shape a = widthsOf(inner);
  const Shape b = widthsOf(outer);
  Shape sum;
  for (int64_t i = 0; i < rankOf(a); ++i) {
    sum.push_back(a[i] + b[i]);
    if (mode == "reflect" && b[i] > 0 && a[i] + a[i ^ 1] > 0) return false;
    if (mode == "replicate" && b[i] > 0 && sum[i] > inner.shape("x")[i / 2]) return false;
  }
  sum.erase(sum.begin(), sum.end() - std::max(inner.shape("pad")[0], outer.shape("pad")[0]));
  return rewriter.replace(
      op, rewriter.create(
              Op::pad,
              {{"x", first->operand("x")}, {"pad", sum}, {"mode", mode}, {"constant_val", value}}));
}

}  // namespace

std::span<const Pattern> padPatterns() {
  static constexpr Pattern patterns[] = {{"join-pads", Op::pad, joinPads}};
  return patterns;
}

}  // namespace milane::passes
