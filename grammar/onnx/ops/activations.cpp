// Functions of one tensor, element by element or along an axis.
#include <cmath>

#include "grammar/onnx/operators.h"

namespace milane::grammar::onnx {
namespace {

template <Op op>
Results plain(const Node& node) {
  return node[0].apply(op);
}

/// For an op that MIL has for int32 too.
template <Op op>
Results onAnyNumber(const Node& node) {
  return node[0].wide().apply(op).cast(node[0].dtype());
}

Term magnitude(const Term& x) { return x.apply(Op::abs); }

Results relu(const Node& node) {
  const Term x = node[0];
  return isFloat(x.dtype()) ? x.apply(Op::relu) : maximum(x.wide(), 0).cast(x.dtype());
}

/// The first form loses nothing near 0, and the second cannot overflow.
Results arcSinh(const Node& node) {
  const Term x = node[0], size = magnitude(x);
  const Term near = (x / (x * x + 1).apply(Op::sqrt)).apply(Op::atanh);
  const Term far = logarithm(size) + logarithm((1 / (x * x) + 1).apply(Op::sqrt) + 1);
  return select(less(size, 1), near, far * x.apply(Op::sign));
}

Results arcCosh(const Node& node) {
  const Term x = node[0];
  return logarithm(x + (x - 1).apply(Op::sqrt) * (x + 1).apply(Op::sqrt));
}

Results expMinusOne(const Node& node) {
  const Term x = node[0];
  return (x * 0.5).apply(Op::tanh) * (x.apply(Op::exp) + 1);
}

Results logOfOnePlus(const Node& node) {
  const Term x = node[0];
  return select(less(magnitude(x), 0.5), (x / (x + 2)).apply(Op::atanh) * 2, logarithm(x + 1));
}

Results isInfinite(const Node& node) {
  const Term x = node[0];
  const bool findsPositive = node.flag("detect_positive", true);
  if (node.flag("detect_negative", true))
    return findsPositive ? equal(magnitude(x), INFINITY) : equal(x, -INFINITY);
  return findsPositive ? equal(x, INFINITY) : less(INFINITY, x);
}

Term elu(const Term& x, double alpha) { return x.apply(Op::elu, {{"alpha", alpha}}); }

Results selu(const Node& node) {
  return elu(node[0], node.real("alpha", 1.67326319)) * node.real("gamma", 1.05070102);
}

Results celu(const Node& node) {
  const double alpha = node.real("alpha", 1);
  return elu(node[0] / alpha, 1) * alpha;
}

Term hardSigmoid(const Term& x, double alpha, double beta) {
  return x.apply(Op::sigmoid_hard, {{"alpha", alpha}, {"beta", beta}});
}

Term gelu(const Term& x, bool usesTanh) {
  return x.apply(Op::gelu, {{"mode", usesTanh ? "TANH_APPROXIMATION" : "EXACT"}});
}

Term geluAsAsked(const Node& node) {
  return gelu(node[0], node.choice("approximate", {"none", "tanh"}) == "tanh");
}

Term biased(const Node& node) { return node.has(1) ? node[0] + node[1] : node[0]; }

Term swish(const Term& x, double alpha) {
  return alpha == 1 ? x.apply(Op::silu) : x * (x * alpha).apply(Op::sigmoid);
}

Results parametricRelu(const Node& node) {
  const Term x = node[0], slope = node[1];
  const int64_t channelAxis = slope.rank() - x.rank() + 1;
  const bool isByChannel = slope->constant() && isFloat(x.dtype()) && x.rank() >= 3 &&
                           x.rank() <= 5 && channelAxis >= 0 &&
                           slope.extent(channelAxis) == x.extent(1) &&
                           elementCount(slope.shape()) == x.extent(1);
  return isByChannel ? x.apply(Op::prelu, {{"alpha", slope.flat()}})
                     : select(less(x, 0), x * slope, x);
}

Results shrink(const Node& node) {
  const Term x = node[0].cast(isFloat(node[0].dtype()) ? node[0].dtype() : fp32);
  const Term moved = x - x.apply(Op::sign) * node.real("bias", 0);
  return select(less(node.real("lambd", 0.5), magnitude(x)), moved, 0).cast(node[0].dtype());
}

Results clip(const Node& node) {
  const Term x = node[0].wide();
  Term least = node.hasAttribute("min") ? x.like(node.real("min")) : node.floor(1);
  Term most = node.hasAttribute("max") ? x.like(node.real("max")) : node.ceiling(2);
  const auto single = [](const Term& bound) {
    return bound ? bound.wide().reshape(Shape()) : bound;
  };
  std::tie(least, most) = std::pair(single(least), single(most));
  const std::optional<Tensor> isOrdered = least && most ? less(least, most).known() : std::nullopt;
  if (isFloat(x.dtype()) && isOrdered && Elements<bool>(*isOrdered)[0])
    return x.apply(Op::clip, {{"alpha", least}, {"beta", most}});
  const Term raised = least ? maximum(x, least) : x;
  return (most ? minimum(raised, most) : raised).cast(node[0].dtype());
}

/// Before opset 13, such an operator takes all the axes from `axis` on as one.
template <Term (*function)(const Term& x, int64_t axis)>
Results overAxis(const Node& node) {
  const Term x = node[0];
  const int64_t axis = x.axis(node.integer("axis", node.opset() < 13 ? 1 : -1));
  if (node.opset() >= 13 || axis == x.rank() - 1) return function(x, axis);
  return function(x.apply(Op::flatten2d, {{"axis", axis}}), 1).reshape(x.sizes());
}

Term softmax(const Term& x, int64_t axis) { return x.apply(Op::softmax, {{"axis", axis}}); }

Term logSoftmax(const Term& x, int64_t axis) {
  const Term lowered = x - x.reduce(Op::reduce_max, {axis});
  return lowered - logarithm(lowered.apply(Op::exp).reduce(Op::reduce_sum, {axis}));
}

Term hardmax(const Term& x, int64_t axis) {
  const Term first = x.apply(Op::reduce_argmax, {{"axis", axis}, {"keep_dims", true}});
  return equal(countTo(x.size(axis)).along(axis, x.rank()), first).cast(x.dtype());
}

Results dropout(const Node& node) {
  node.ignore({"ratio", "seed"});
  if (node.has(2) && node.number(2) != 0 && (!node.has(1) || node.number(1) != 0))
    node.refuse("a dropout that is training");
  return {node[0], node.wants(1) ? node.emitter().fill(node[0].sizes(), boolean, 1) : Term()};
}

}  // namespace

Operators activationOperators() {
  static constexpr Operator all[] = {
      {"Abs", onAnyNumber<Op::abs>},
      {"Acos", plain<Op::acos>},
      {"Acosh", arcCosh},
      {"Asin", plain<Op::asin>},
      {"Asinh", arcSinh},
      {"Atan", plain<Op::atan>},
      {"Atanh", plain<Op::atanh>},
      {"Ceil", plain<Op::ceil>},
      {"Celu", celu},
      {"Clip", clip},
      {"Cos", plain<Op::cos>},
      {"Cosh", plain<Op::cosh>},
      {"Dropout", dropout, "Not while training"},
      {"Elu", [](const Node& n) -> Results { return elu(n[0], n.real("alpha", 1)); }},
      {"Erf", plain<Op::erf>},
      {"Exp", plain<Op::exp>},
      {"Expm1", expMinusOne},
      {"Floor", plain<Op::floor>},
      {"GeGLU", [](const Node& n) -> Results { return geluAsAsked(n) * n[1]; }},
      {"Gelu", [](const Node& n) -> Results { return geluAsAsked(n); }},
      {"HardSigmoid",
       [](const Node& n) -> Results {
         return hardSigmoid(n[0], n.real("alpha", 0.2), n.real("beta", 0.5));
       }},
      {"HardSwish",
       [](const Node& n) -> Results { return n[0] * hardSigmoid(n[0], 1.0 / 6, 0.5); }},
      {"Hardmax", overAxis<hardmax>},
      {"IsInf", isInfinite},
      {"IsNaN", [](const Node& n) -> Results { return binary(Op::not_equal, n[0], n[0]); }},
      {"LeakyRelu",
       [](const Node& n) -> Results {
         return n[0].apply(Op::leaky_relu, {{"alpha", n.real("alpha", 0.01)}});
       }},
      {"Log", [](const Node& n) -> Results { return logarithm(n[0]); }},
      {"Log1p", logOfOnePlus},
      {"LogSoftmax", overAxis<logSoftmax>},
      {"Mish",
       [](const Node& n) -> Results { return n[0] * n[0].apply(Op::softplus).apply(Op::tanh); }},
      {"Neg", [](const Node& n) -> Results { return (n[0].wide() * -1).cast(n[0].dtype()); }},
      {"Not", plain<Op::logical_not>},
      {"PRelu", parametricRelu},
      {"Reciprocal", [](const Node& n) -> Results { return 1 / n[0]; }},
      {"Relu", relu},
      {"Round", plain<Op::round>},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", plain<Op::sigmoid>},
      {"Sign", onAnyNumber<Op::sign>},
      {"Sin", plain<Op::sin>},
      {"Sinh", plain<Op::sinh>},
      {"Softmax", overAxis<softmax>},
      {"Softplus", plain<Op::softplus>},
      {"Softsign", plain<Op::softsign>},
      {"Sqrt", plain<Op::sqrt>},
      {"SwiGLU", [](const Node& n) -> Results { return swish(n[0], n.real("alpha", 1)) * n[1]; }},
      {"Swish", [](const Node& n) -> Results { return swish(n[0], n.real("alpha", 1)); }},
      {"Tan", plain<Op::tan>},
      {"Tanh", plain<Op::tanh>},
      {"ThresholdedRelu",
       [](const Node& n) -> Results { return select(less(n.real("alpha", 1), n[0]), n[0], 0); }},
      {"BiasGelu", [](const Node& n) -> Results { return gelu(biased(n), false); }, {}, microsoft},
      {"FastGelu", [](const Node& n) -> Results { return gelu(biased(n), true); }, {}, microsoft},
      {"Gelu", [](const Node& n) -> Results { return gelu(n[0], false); }, {}, microsoft},
      {"QuickGelu",
       [](const Node& n) -> Results { return swish(n[0], n.real("alpha", 1.702)); },
       {},
       microsoft},
  };
  return all;
}

}  // namespace milane::grammar::onnx
