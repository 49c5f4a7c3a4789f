// Sums and their like over axes, running sums, and losses.
#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

/// What `op` gives for no elements.
double ofNothing(Op op, DType dtype) {
  if (op == Op::reduce_prod) return 1;
  if (op == Op::reduce_min) return dtype == boolean ? 1 : INFINITY;
  if (op == Op::reduce_max) return dtype == boolean ? 0 : -INFINITY;
  return op == Op::reduce_log_sum || op == Op::reduce_log_sum_exp ? -INFINITY : 0;
}

template <Op op>
Results reduction(const Node& node) {
  const Term x = node[0];
  Shape axes = node.setting("axes", 1).value_or(Shape());
  const bool keepsAxes = node.flag("keepdims", true);
  if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = iota(x.rank());
  // Over no axis, each element is still squared, or whatever comes before the sum.
  if (axes.empty()) return x.wide().unsqueeze({-1}).reduce(op, {-1}, false).cast(x.dtype());
  if (llvm::none_of(axes, [&](int64_t axis) { return x.extent(axis) == 0; }))
    return x.wide().reduce(op, axes, keepsAxes).cast(x.dtype());
  const Term sizes = x.wide().reduce(Op::reduce_sum, axes, keepsAxes).sizes();
  return node.emitter().fill(sizes, x.dtype(), ofNothing(op, x.dtype()));
}

template <Op op>
Results placeOfExtreme(const Node& node) {
  const Term x = node[0].wide();
  const int64_t axis = x.axis(node.integer("axis", 0));
  const Arguments arguments{{"axis", axis}, {"keep_dims", node.flag("keepdims", true)}};
  if (!node.flag("select_last_index")) return x.apply(op, arguments);
  const Term last = (x.size(axis) - 1).reshape(Shape());
  return last - x.apply(Op::reverse, {{"axes", Shape{axis}}}).apply(op, arguments);
}

Results runningSum(const Node& node) {
  const Arguments arguments{{"axis", node[1].reshape(Shape())},
                            {"exclusive", node.flag("exclusive")},
                            {"reverse", node.flag("reverse")}};
  return node[0].wide().apply(Op::cumsum, arguments).cast(node[0].dtype());
}

/// Each round doubles how far back a product reaches.
Results runningProduct(const Node& node) {
  Term x = node[0].wide();
  const int64_t axis = x.axis(node.wholeNumber(1));
  const int64_t size = x.fixedExtent(axis);
  const auto turned = [&](const Term& of) {
    return node.flag("reverse") ? of.apply(Op::reverse, {{"axes", Shape{axis}}}) : of;
  };
  x = turned(x);
  if (node.flag("exclusive") && size > 0) {
    const Term ones = node.emitter().fill(x.slice(axis, 0, 1).sizes(), x.dtype(), 1);
    x = concat({ones, x.slice(axis, 0, size - 1)}, axis);
  }
  for (int64_t reach = 1; reach < size; reach *= 2)
    x = concat({x.slice(axis, 0, reach), x.slice(axis, reach) * x.slice(axis, 0, size - reach)},
               axis);
  return turned(x).cast(node[0].dtype());
}

/// `logarithms` has the classes on axis 1.
Term likelihoodLoss(const Node& node, const Term& logarithms) {
  const Term given = node[1];
  Term labels = given, weights = node.emitter().fill(given.sizes(), logarithms.dtype(), 1);
  Term isIgnored;
  if (node.hasAttribute("ignore_index")) {
    isIgnored = equal(given, static_cast<double>(node.integer("ignore_index")));
    labels = select(isIgnored, 0, given);
  }
  if (node.has(2)) weights = node[2].gather(0, labels);
  const Term picked =
      logarithms.apply(Op::gather_along_axis, {{"indices", labels.unsqueeze({1})}, {"axis", 1}});
  Term losses = picked.squeeze({1}) * weights * -1;
  if (isIgnored)
    std::tie(losses, weights) =
        std::pair(select(isIgnored, 0, losses), select(isIgnored, 0, weights));
  const auto total = [](const Term& of) {
    return of.reduce(Op::reduce_sum, iota(of.rank()), false);
  };
  const std::string_view way = node.choice("reduction", {"mean", "sum", "none"});
  return way == "none" ? losses : way == "sum" ? total(losses) : total(losses) / total(weights);
}

Results crossEntropyLoss(const Node& node) {
  const Term logarithms = node[0] - node[0].reduce(Op::reduce_log_sum_exp, {1});
  return {likelihoodLoss(node, logarithms), logarithms};
}

}  // namespace

Operators reductionOperators() {
  static constexpr Operator all[] = {
      {"ArgMax", placeOfExtreme<Op::reduce_argmax>},
      {"ArgMin", placeOfExtreme<Op::reduce_argmin>},
      {"CumProd", runningProduct, "The axis and its size must be known before the run"},
      {"CumSum", runningSum},
      {"NegativeLogLikelihoodLoss",
       [](const Node& n) -> Results { return likelihoodLoss(n, n[0]); }},
      {"ReduceL1", reduction<Op::reduce_l1_norm>},
      {"ReduceL2", reduction<Op::reduce_l2_norm>},
      {"ReduceLogSum", reduction<Op::reduce_log_sum>},
      {"ReduceLogSumExp", reduction<Op::reduce_log_sum_exp>},
      {"ReduceMax", reduction<Op::reduce_max>},
      {"ReduceMean", reduction<Op::reduce_mean>},
      {"ReduceMin", reduction<Op::reduce_min>},
      {"ReduceProd", reduction<Op::reduce_prod>},
      {"ReduceSum", reduction<Op::reduce_sum>},
      {"ReduceSumSquare", reduction<Op::reduce_sum_square>},
      {"SoftmaxCrossEntropyLoss", crossEntropyLoss},
  };
  return all;
}

}  // namespace milane::grammar::onnx
