// Gradients of activation functions. At a corner, the slope is the one that PyTorch takes.
#include <cmath>
#include <numbers>

#include "passes/gradients/axes.h"
#include "passes/gradients/rule.h"

namespace milane::passes::gradients {
namespace {

/// `gradient` where `x` compares so with `bound`, and 0 elsewhere.
Expression gated(const Expression& gradient, const Expression& x, Op comparison, double bound) {
  return select(binary(comparison, x, bound), gradient, 0.0);
}

Expression strictlyBetween(const Expression& gradient, const Expression& x, double low,
                           double high) {
  return gated(gated(gradient, x, Op::greater, low), x, Op::less, high);
}

Expression aboveAlpha(const Backward& at) {
  return gated(at.g(), at.in("x"), Op::greater_equal, at.call.real("alpha"));
}

Expression ofClip(const Backward& at) {
  return gated(aboveAlpha(at), at.in("x"), Op::less_equal, at.call.real("beta"));
}

Expression ofLeakyRelu(const Backward& at) {
  return select(binary(Op::greater, at.in("x"), 0.0), at.g(), at.g() * at.call.real("alpha"));
}

Expression ofClampedRelu(const Backward& at) {
  return gated(ofLeakyRelu(at), at.out(), Op::less, at.call.real("beta"));
}

Expression ofElu(const Backward& at) {
  const Expression slope =
      unary(Op::exp, binary(Op::minimum, at.in("x"), 0.0)) * at.call.real("alpha");
  return select(binary(Op::greater, at.in("x"), 0.0), at.g(), at.g() * slope);
}

Expression ofHardSigmoid(const Backward& at) {
  return strictlyBetween(at.g() * at.call.real("alpha"), at.out(), 0, 1);
}

Expression ofScaledTanh(const Backward& at) {
  const double beta = at.call.real("beta");
  const Expression t = unary(Op::tanh, at.in("x") * beta);
  return at.g() * ((1 - t) * (1 + t) * (at.call.real("alpha") * beta));
}

Expression ofSoftsign(const Backward& at) {
  const Expression divisor = unary(Op::abs, at.in("x")) + 1;
  return at.g() / divisor / divisor;
}

/// Beyond `bound`, a slope has settled to within fp32's rounding, but its terms would overflow
/// fp16.
Expression limited(const Expression& x, double bound) {
  return unary(Op::clip, x, {{"alpha", -bound}, {"beta", bound}});
}

/// The slope of x * sigmoid(u), given x * du/dx.
Expression slopeOfGate(const Expression& u, const Expression& xTimesSlope) {
  const Expression s = unary(Op::sigmoid, u);
  return s * (xTimesSlope * (1 - s) + 1);
}

Expression ofSigmoidGate(const Backward& at, double sharpness) {
  const Expression u = limited(at.in("x"), 24) * sharpness;
  return at.g() * slopeOfGate(u, u);
}

Expression ofGelu(const Backward& at) {
  const std::string_view mode = at.call.text("mode");
  if (mode == "SIGMOID_APPROXIMATION") return ofSigmoidGate(at, 1.702);
  const Expression x = limited(at.in("x"), 6);
  const Expression squared = unary(Op::square, x);
  constexpr double density = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  if (mode == "EXACT") {
    const Expression below = unary(Op::erf, x * (1 / std::numbers::sqrt2)) * 0.5 + 0.5;
    return at.g() * (below + x * unary(Op::exp, squared * -0.5) * density);
  }
  constexpr double linear = 4 * density;
  constexpr double cubic = 0.044715 * linear;
  return at.g() * slopeOfGate(x * (squared * cubic + linear), x * (squared * (3 * cubic) + linear));
}

Expression ofSoftmax(const Backward& at) {
  const Shape axis{at.call.axis("axis", at.call.rank("x"))};
  return at.out() * (at.g() - reduced(Op::reduce_sum, at.g() * at.out(), axis));
}

Expression forEachChannel(const Site& at, std::string_view param) {
  return spanning(at.builder, at.value(param), at.call.shape("x"), {1});
}

Value* expandPrelu(const Site& at) {
  const Expression x = at.in("x");
  return at.build(select(binary(Op::greater, x, 0.0), x, x * forEachChannel(at, "alpha")));
}

Value* expandParametricSoftplus(const Site& at) {
  const Expression unscaled = unary(Op::softplus, at.in("x") * forEachChannel(at, "beta"));
  return at.build(unscaled * forEachChannel(at, "alpha"));
}

}  // namespace

std::vector<Rule> activationRules() {
  using At = const Backward&;
  return {
      {Op::relu, {"x"}, [](At at) { return gated(at.g(), at.in("x"), Op::greater, 0); }},
      {Op::relu6, {"x"}, [](At at) { return strictlyBetween(at.g(), at.in("x"), 0, 6); }},
      {Op::leaky_relu, {"x"}, ofLeakyRelu},
      {Op::clamped_relu, {"x"}, ofClampedRelu},
      {Op::thresholded_relu, {"x"}, aboveAlpha},
      {Op::threshold, {"x"}, aboveAlpha},
      {Op::clip, {"x"}, ofClip},
      {Op::elu, {"x"}, ofElu},
      {Op::linear_activation, {"x"}, [](At at) { return at.g() * at.call.real("alpha"); }},
      {Op::sigmoid, {"x"}, [](At at) { return at.g() * (at.out() * (1 - at.out())); }},
      {Op::sigmoid_hard, {"x"}, ofHardSigmoid},
      {Op::scaled_tanh, {"x"}, ofScaledTanh},
      {Op::softplus, {"x"}, [](At at) { return at.g() * unary(Op::sigmoid, at.in("x")); }},
      {Op::softsign, {"x"}, ofSoftsign},
      {Op::silu, {"x"}, [](At at) { return ofSigmoidGate(at, 1); }},
      {Op::gelu, {"x"}, ofGelu},
      {Op::softmax, {"x"}, ofSoftmax},
      {Op::prelu, {"x", "alpha"}, nullptr, expandPrelu},
      {Op::softplus_parametric, {"x", "alpha", "beta"}, nullptr, expandParametricSoftplus},
  };
}

}  // namespace milane::passes::gradients
