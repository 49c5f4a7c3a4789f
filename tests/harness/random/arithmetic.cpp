// Elementwise ops, conversions and reductions.
#include "harness/random/recipes.h"

namespace milane::test::random {
namespace {

using namespace ir;

/// Something to combine with `x`: often an earlier value, which makes a residual connection.
Value* partner(Draft& d, Value* x) {
  const DType dtype = x->dtype();
  switch (d.below(8)) {
    case 0: return d.scalar(x, d.pick({0.0, 1.0, 1.0, -1.0, 2.0, 0.5}));
    case 1: return d.noise(dtype, {}, -2, 2);
    case 2: {  // Zeros or ones, which may still change the shape.
      const auto value = static_cast<double>(d.below(2));
      Shape shape = d.narrowed(x->shape());
      if (d.chance(30)) shape.insert(shape.begin(), d.size());
      if (shape.empty() || d.chance(70)) return d.noise(dtype, shape, value, value);
      return d.create(Op::fill, {{"shape", shape}, {"value", d.scalar(x, value)}});
    }
    case 3:
    case 4: {
      const Shape shape = d.narrowed(x->shape());
      return isFloat(dtype) ? d.weight(dtype, shape, 1.5) : d.noise(dtype, shape, -2, 2);
    }
    case 5: return d.variable(dtype, d.narrowed(x->shape()));
    default: {
      Value* other = d.existing([&](const Value& value) {
        return &value != x && value.dtype() == dtype && broadcastShapes(value.shape(), x->shape());
      });
      return other && d.chance(90) ? other : x;
    }
  }
}

Value* binary(Draft& d) {
  Value* x = d.any();
  if (x->dtype() != int32) x = d.real();
  Value* y = partner(d, x);
  return d.commuted(d.pick({Op::add, Op::add, Op::add, Op::mul, Op::mul, Op::mul, Op::sub, Op::sub,
                            Op::maximum, Op::minimum}),
                    x, y);
}

Value* positive(Draft& d) {
  Value* x = d.real();
  return d.commuted(Op::add, d.unary(d.pick({Op::abs, Op::square, Op::sigmoid}), x), 0.5);
}

Value* divide(Draft& d) {
  if (d.chance(25)) {
    Value* y = positive(d);
    return d.binary(Op::real_div, partner(d, y), y);
  }
  Value* x = d.real();
  if (d.chance(50)) return d.binary(Op::real_div, x, d.pick({1.0, -1.0, 2.0, 3.0}));
  return d.binary(Op::real_div, x, d.noise(x->dtype(), d.narrowed(x->shape()), 0.5, 2));
}

Value* power(Draft& d) {
  if (d.chance(50)) {
    Value* x = d.real();
    return d.binary(Op::pow, x, d.pick({1.0, 2.0, 2.0, 3.0}));
  }
  Value* x = positive(d);
  if (d.chance(25)) return d.binary(Op::pow, x, d.pick({0.5, -0.5, -1.0}));
  if (d.chance(25)) return d.unary(Op::sqrt, x);
  const Op op = d.pick({Op::rsqrt, Op::log, Op::inverse});
  return d.create(op, {{"x", x}, {"epsilon", d.maybe(d.scalar(x, d.pick({0.0, 1e-4, 0.25})))}});
}

Value* activation(Draft& d) {
  Value* x = d.real();
  return d.unary(d.pick({Op::relu, Op::relu, Op::relu, Op::relu6, Op::sigmoid, Op::tanh, Op::silu,
                         Op::softplus, Op::softsign, Op::abs, Op::square, Op::exp, Op::erf, Op::sin,
                         Op::cos, Op::atan}),
                 x);
}

Value* tunedActivation(Draft& d) {
  Value* x = d.real();
  const double alpha = d.pick({0.0, 1.0, 0.2, -0.5});
  const double beta = alpha + d.pick({1.0, 6.0, 0.3});
  switch (d.below(4)) {
    case 0:
      return d.create(
          Op::gelu,
          {{"x", x}, {"mode", d.pick({"EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"})}});
    case 1:
      return d.create(d.pick({Op::leaky_relu, Op::elu, Op::thresholded_relu}),
                      {{"x", x}, {"alpha", alpha}});
    default:
      return d.create(d.pick({Op::clip, Op::clip, Op::clamped_relu, Op::linear_activation,
                              Op::sigmoid_hard, Op::scaled_tanh}),
                      {{"x", x}, {"alpha", alpha}, {"beta", beta}});
  }
}

Value* staircase(Draft& d) {
  Value* x = d.real();
  return d.unary(d.pick({Op::floor, Op::ceil, Op::round, Op::sign}), x);
}

Value* cast(Draft& d) {
  Value* x = d.existing([](const Value& value) { return !isFloat(value.dtype()); });
  if (!x || d.chance(40)) x = d.any();
  const DType dtype = d.chance(80) ? d.floatType() : d.pick({int32, boolean});
  return d.create(Op::cast, {{"x", x}, {"dtype", toString(dtype)}});
}

Value* compare(Draft& d) {
  Value* x = d.any();
  if (x->dtype() != int32) x = d.real();
  Value* y = partner(d, x);
  return d.commuted(
      d.pick({Op::less, Op::greater, Op::less_equal, Op::greater_equal, Op::equal, Op::not_equal}),
      x, y);
}

Value* condition(Draft& d) {
  Value* known = d.existing([](const Value& value) { return value.dtype() == boolean; });
  return known && d.chance(70) ? known : compare(d);
}

Value* logic(Draft& d) {
  Value* x = condition(d);
  if (d.chance(40)) return d.unary(Op::logical_not, x);
  Value* y = partner(d, x);
  return d.commuted(d.pick({Op::logical_and, Op::logical_or, Op::logical_xor}), x, y);
}

Value* select(Draft& d) {
  Value* a = d.real();
  Value* b = partner(d, a);
  Value* mask = d.chance(70) ? condition(d) : d.noise(boolean, d.narrowed(a->shape()));
  if (!broadcastShapes(mask->shape(), a->shape())) {
    mask = d.variable(boolean, d.narrowed(a->shape()));
  }
  if (d.chance(50)) std::swap(a, b);
  return d.create(Op::select, {{"cond", mask}, {"a", a}, {"b", b}});
}

/// The steps are coarse, since every element has to be clear of them. The way back may differ.
Value* quantize(Draft& d) {
  if (d.opset() < Opset::ios17) return nullptr;
  Value* x = d.real(1);
  const int64_t axis = d.below(x->rank());
  const bool isPerAxis = d.chance(40);
  const Shape along = isPerAxis ? Shape{x->shape()[axis]} : Shape{};
  const DType stored = d.pick({DType::int8, DType::uint8});
  const double step = d.uniform(0.5, 2);
  Value* scale = d.noise(x->dtype(), along, step, step);
  Value* zero = d.maybe(d.noise(stored, along, -3, 3));
  Value* axisValue = isPerAxis ? d.constant(intsTensor(Shape{axis}).reshaped({})) : nullptr;
  Value* quantized = d.create(Op::quantize, {{"input", x},
                                             {"scale", scale},
                                             {"zero_point", zero},
                                             {"axis", axisValue},
                                             {"output_dtype", toString(stored)}});
  if (d.chance(40)) scale = d.noise(x->dtype(), along, 0.5, 2);
  return d.create(
      Op::dequantize,
      {{"input", quantized}, {"scale", scale}, {"zero_point", zero}, {"axis", axisValue}});
}

Value* reduce(Draft& d) {
  Value* x = d.real(1);
  const Shape axes = d.someAxes(x->rank());
  const Op op = d.pick({Op::reduce_sum, Op::reduce_sum, Op::reduce_mean, Op::reduce_mean,
                        Op::reduce_max, Op::reduce_min, Op::reduce_prod, Op::reduce_l1_norm,
                        Op::reduce_l2_norm, Op::reduce_sum_square, Op::reduce_log_sum_exp});
  return d.create(
      op, {{"x", x},
           d.setting("axes", d.spelled(d.shuffled(axes), x->rank()), rankOf(axes) == x->rank()),
           d.flag("keep_dims", d.chance(55))});
}

NamedArgument axisOf(Draft& d, const Value* x, int64_t byDefault) {
  const int64_t axis = d.spelled(d.below(x->rank()), x->rank());
  return d.setting("axis", axis, axis == byDefault);
}

Value* argmax(Draft& d) {
  Value* x = d.real(1);
  return d.create(d.pick({Op::reduce_argmax, Op::reduce_argmin}),
                  {{"x", x}, axisOf(d, x, -1), d.flag("keep_dims", d.chance(50))});
}

Value* softmax(Draft& d) {
  Value* x = d.real(1);
  return d.create(Op::softmax, {{"x", x}, axisOf(d, x, -1)});
}

Value* cumsum(Draft& d) {
  Value* x = d.real(1);
  return d.create(Op::cumsum, {{"x", x},
                               axisOf(d, x, 0),
                               d.flag("exclusive", d.chance(30)),
                               d.flag("reverse", d.chance(30))});
}

}  // namespace

std::span<const Recipe> arithmeticRecipes() {
  static constexpr Recipe recipes[] = {
      {28, binary},   {4, divide}, {3, power},   {10, activation}, {5, tunedActivation},
      {2, staircase}, {7, cast},   {2, compare}, {3, logic},       {4, select},
      {3, quantize},  {7, reduce}, {2, argmax},  {4, softmax},     {2, cumsum}};
  return recipes;
}

}  // namespace milane::test::random
