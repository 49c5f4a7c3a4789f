// Gradients of reductions and running sums.
#include "ir/ops/named_axes.h"
#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

/// A tensor shaped like the result, with the reduced axes back in place.
Expression withAxes(const Backward& at, Value* result) {
  Shape shape = at.shape();
  for (const int64_t axis : namedAxes(at.call)) shape[axis] = 1;
  return at.builder.reshape(result, shape);
}

Expression ofSum(const Backward& at) { return withAxes(at, at.gradient()); }
Expression keptResult(const Backward& at) { return withAxes(at, at.op.result()); }

Expression ofMean(const Backward& at) {
  return share(ofSum(at), elementCount(permuted(at.shape(), namedAxes(at.call))));
}

Expression asNumber(const Backward& at, const Expression& truth) {
  return unary(Op::cast, truth, {{"dtype", toString(at.op.result()->dtype())}});
}

/// Elements that tie get equal parts.
Expression ofLargestOrSmallest(const Backward& at) {
  const Expression wins = asNumber(at, binary(Op::equal, at.in("x"), keptResult(at)));
  return wins * (ofSum(at) / reduced(Op::reduce_sum, wins, namedAxes(at.call)));
}

/// The product of the other elements, which dividing the result would not give at a zero.
Expression ofProduct(const Backward& at) {
  const Shape axes = namedAxes(at.call);
  const Expression isZero = asNumber(at, binary(Op::equal, at.in("x"), 0.0));
  const Expression factors = at.in("x") + isZero;
  const Expression hasNoOtherZero =
      binary(Op::equal, reduced(Op::reduce_sum, isZero, axes), isZero);
  return select(hasNoOtherZero, reduced(Op::reduce_prod, factors, axes) / factors * ofSum(at), 0.0);
}

Expression ofLength(const Backward& at) {
  const Expression length = keptResult(at);
  return at.in("x") / select(binary(Op::equal, length, 0.0), 1, length) * ofSum(at);
}

Expression ofLogSum(const Backward& at) {
  return ofSum(at) / reduced(Op::reduce_sum, at.in("x"), namedAxes(at.call));
}

/// Not exp(x - result): in fp16, a large result has too few digits for that.
Expression ofLogSumExp(const Backward& at) {
  const Shape axes = namedAxes(at.call);
  const Expression x = at.in("x");
  if (axes.size() == 1) return unary(Op::softmax, x, {{"axis", axes[0]}}) * ofSum(at);
  const Expression powers = unary(Op::exp, x - reduced(Op::reduce_max, x, axes));
  return powers / reduced(Op::reduce_sum, powers, axes) * ofSum(at);
}

Expression ofRunningSum(const Backward& at) {
  return unary(Op::cumsum, at.g(),
               {{"axis", at.call.integer("axis")},
                {"exclusive", at.call.flag("exclusive")},
                {"reverse", !at.call.flag("reverse")}});
}

}  // namespace

std::vector<Rule> reductionRules() {
  using At = const Backward&;
  return {
      {Op::reduce_sum, {"x"}, ofSum},
      {Op::reduce_mean, {"x"}, ofMean},
      {Op::reduce_max, {"x"}, ofLargestOrSmallest},
      {Op::reduce_min, {"x"}, ofLargestOrSmallest},
      {Op::reduce_prod, {"x"}, ofProduct},
      {Op::reduce_sum_square, {"x"}, [](At at) { return ofSum(at) * at.in("x") * 2; }},
      {Op::reduce_l1_norm, {"x"}, [](At at) { return ofSum(at) * unary(Op::sign, at.in("x")); }},
      {Op::reduce_l2_norm, {"x"}, ofLength},
      {Op::reduce_log_sum, {"x"}, ofLogSum},
      {Op::reduce_log_sum_exp, {"x"}, ofLogSumExp},
      {Op::cumsum, {"x"}, ofRunningSum},
  };
}

}  // namespace milane::passes::gradients
