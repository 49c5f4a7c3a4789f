// Gradients of reductions and running sums.
#include "ir/ops/named_axes.h"
#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

/// A tensor shaped like the result, with the reduced axes back in place.
Expression withAxes(const Backward& at, Value* reduced) {
  Shape shape = at.shape();
  for (const int64_t axis : namedAxes(at.call)) shape[axis] = 1;
  return at.builder.reshape(reduced, shape);
}

Expression ofSum(const Backward& at) { return withAxes(at, at.gradient()); }
Expression keptResult(const Backward& at) { return withAxes(at, at.op.result()); }

Expression ofMean(const Backward& at) {
  return share(ofSum(at), elementCount(permuted(at.shape(), namedAxes(at.call))));
}

Expression asNumber(const Backward& at, const Expression& truth) {
  return unary("cast", truth, {{"dtype", toString(at.op.result()->dtype())}});
}

/// Elements that tie get equal parts.
Expression ofLargestOrSmallest(const Backward& at) {
  const Expression wins = asNumber(at, binary("equal", at.in("x"), keptResult(at)));
  return wins * (ofSum(at) / over("reduce_sum", wins, namedAxes(at.call)));
}

/// The product of the other elements, which dividing the result would not give at a zero.
Expression ofProduct(const Backward& at) {
  const Shape axes = namedAxes(at.call);
  const Expression isZero = asNumber(at, binary("equal", at.in("x"), 0.0));
  const Expression factors = at.in("x") + isZero;
  const Expression hasNoOtherZero = binary("equal", over("reduce_sum", isZero, axes), isZero);
  return select(hasNoOtherZero, over("reduce_prod", factors, axes) / factors * ofSum(at), 0.0);
}

Expression ofLength(const Backward& at) {
  const Expression length = keptResult(at);
  return at.in("x") / select(binary("equal", length, 0.0), 1, length) * ofSum(at);
}

Expression ofLogSum(const Backward& at) {
  return ofSum(at) / over("reduce_sum", at.in("x"), namedAxes(at.call));
}

/// Not exp(x - result): in fp16, a large result has too few digits for that.
Expression ofLogSumExp(const Backward& at) {
  const Shape axes = namedAxes(at.call);
  const Expression x = at.in("x");
  if (axes.size() == 1) return unary("softmax", x, {{"axis", axes[0]}}) * ofSum(at);
  const Expression powers = unary("exp", x - over("reduce_max", x, axes));
  return powers / over("reduce_sum", powers, axes) * ofSum(at);
}

Expression ofRunningSum(const Backward& at) {
  return unary("cumsum", at.g(),
               {{"axis", at.call.integer("axis")},
                {"exclusive", at.call.flag("exclusive")},
                {"reverse", !at.call.flag("reverse")}});
}

}  // namespace

std::vector<Rule> reductionRules() {
  using At = const Backward&;
  return {
      {"reduce_sum", {"x"}, ofSum},
      {"reduce_mean", {"x"}, ofMean},
      {"reduce_max", {"x"}, ofLargestOrSmallest},
      {"reduce_min", {"x"}, ofLargestOrSmallest},
      {"reduce_prod", {"x"}, ofProduct},
      {"reduce_sum_square", {"x"}, [](At at) { return ofSum(at) * at.in("x") * 2; }},
      {"reduce_l1_norm", {"x"}, [](At at) { return ofSum(at) * unary("sign", at.in("x")); }},
      {"reduce_l2_norm", {"x"}, ofLength},
      {"reduce_log_sum", {"x"}, ofLogSum},
      {"reduce_log_sum_exp", {"x"}, ofLogSumExp},
      {"cumsum", {"x"}, ofRunningSum},
  };
}

}  // namespace milane::passes::gradients
