// Functions spelled out in several ops, as converters leave them. Some are near misses, with one
// constant, axis or operand changed, which must not be taken for the real thing.
#include <cmath>
#include <numbers>

#include "harness/random/recipes.h"

namespace milane::test::random {
namespace {

using namespace ir;
using std::numbers::pi;
using std::numbers::sqrt2;

constexpr int missChance = 8;

double nearly(Draft& d, double value) {
  return d.chance(missChance) ? value * d.pick({0.8, 1.25, -1.0}) : value;
}

Value* nearly(Draft& d, Value* x) {
  return d.chance(missChance) ? d.variable(x->dtype(), x->shape()) : x;
}

/// As a quotient, or as a product with the reciprocal.
Value* over(Draft& d, Value* x, double divisor) {
  divisor = nearly(d, divisor);
  return d.chance(50) ? d.binary(Op::real_div, x, divisor) : d.commuted(Op::mul, x, 1 / divisor);
}

/// `a * b * c`, in any grouping.
Value* product(Draft& d, Value* a, Value* b, Value* c) {
  Value* factors[] = {a, b, c};
  std::swap(factors[2], factors[d.below(3)]);
  return d.commuted(Op::mul, d.commuted(Op::mul, factors[0], factors[1]), factors[2]);
}

Value* squared(Draft& d, Value* x) {
  if (d.chance(33)) return d.unary(Op::square, x);
  return d.chance(50) ? d.binary(Op::pow, x, 2.0) : d.binary(Op::mul, x, nearly(d, x));
}

Value* gelu(Draft& d) {
  Value* x = d.real();
  Value* curve = nullptr;
  if (d.chance(50)) {
    curve = d.unary(Op::erf, over(d, x, sqrt2));
  } else {
    Value* cube = d.chance(70) ? d.binary(Op::pow, x, 3.0) : d.commuted(Op::mul, squared(d, x), x);
    Value* sum = d.commuted(Op::add, x, d.commuted(Op::mul, cube, nearly(d, 0.044715)));
    curve = d.unary(Op::tanh, d.commuted(Op::mul, sum, nearly(d, std::sqrt(2 / pi))));
  }
  Value* gate = d.commuted(Op::add, curve, nearly(d, 1));
  Value* half = d.scalar(x, nearly(d, 0.5));
  return product(d, nearly(d, x), gate, half);
}

/// SiLU, or with a factor the sigmoid form of GELU.
Value* silu(Draft& d) {
  Value* x = d.real();
  Value* gate = d.unary(Op::sigmoid, d.chance(25) ? d.commuted(Op::mul, x, nearly(d, 1.702)) : x);
  return d.commuted(Op::mul, nearly(d, x), gate);
}

Value* reduced(Draft& d, Op op, Value* x, Shape axes, bool keepsDims) {
  if (d.chance(missChance)) axes = d.someAxes(x->rank());
  if (d.chance(missChance)) keepsDims = !keepsDims;
  return d.create(op, {{"x", x}, {"axes", d.spelled(axes, x->rank())}, {"keep_dims", keepsDims}});
}

Value* meanBySum(Draft& d, Value* x, const Shape& axes, bool keepsDims) {
  const auto count = static_cast<double>(elementCount(permuted(x->shape(), axes)));
  return over(d, reduced(d, Op::reduce_sum, x, axes, keepsDims), count);
}

Value* mean(Draft& d) {
  Value* x = d.real(1);
  const Shape axes = d.someAxes(x->rank());
  return meanBySum(d, x, axes, d.chance(50));
}

/// Layer norm, or RMS norm, which leaves the mean in.
Value* normalization(Draft& d) {
  Value* x = d.real(1);
  const Shape axes = d.someAxes(x->rank());
  const auto meanOf = [&](Value* v) {
    return d.chance(15) ? meanBySum(d, v, axes, true) : reduced(d, Op::reduce_mean, v, axes, true);
  };
  Value* centred = d.chance(70) ? d.binary(Op::sub, x, meanOf(x)) : x;
  Value* variance = meanOf(squared(d, centred));
  const double epsilon = d.pick({1e-5, 1e-3, 0.5});
  Value* y = nearly(d, centred);
  if (d.chance(50)) {
    y = d.binary(Op::real_div, y, d.unary(Op::sqrt, d.commuted(Op::add, variance, epsilon)));
  } else if (d.chance(50)) {
    y = d.commuted(Op::mul, y, d.unary(Op::rsqrt, d.commuted(Op::add, variance, epsilon)));
  } else {
    y = d.commuted(Op::mul, y, d.create(Op::rsqrt, {{"x", variance}, {"epsilon", epsilon}}));
  }
  Shape shape(x->rank() - axes[0], 1);
  for (const int64_t axis : axes) shape[axis - axes[0]] = x->shape()[axis];
  if (d.chance(20)) shape = d.narrowed(x->shape());
  if (d.chance(65)) y = d.commuted(Op::mul, y, d.noise(x->dtype(), shape, 0.5, 1.5));
  return d.chance(50) ? d.commuted(Op::add, y, d.noise(x->dtype(), shape)) : y;
}

Value* softmax(Draft& d) {
  Value* x = d.real(1);
  const Shape axes{d.below(x->rank())};
  Value* top = d.create(Op::reduce_max, {{"x", x}, {"axes", axes}, {"keep_dims", true}});
  Value* powers = d.unary(Op::exp, d.binary(Op::sub, x, top));
  return d.binary(Op::real_div, powers, reduced(d, Op::reduce_sum, powers, axes, true));
}

/// Lets each query see the keys up to its own.
Value* causalMask(Draft& d, DType dtype, int64_t queries, int64_t keys) {
  const double hidden = dtype == boolean ? 0 : d.pick<double>({-1e4, -INFINITY});
  std::vector<double> mask;
  mask.reserve(queries * keys);
  for (int64_t i = 0; i < queries * keys; ++i) {
    mask.push_back(i % keys > i / keys ? hidden : dtype == boolean);
  }
  return d.constant(Tensor({queries, keys}, mask).to(dtype));
}

Value* attend(Draft& d, Value* query, Value* key, Value* value) {
  const int64_t rank = query->rank();
  const DType dtype = query->dtype();
  const int64_t queries = query->shape()[rank - 2];
  const int64_t keys = key->shape()[rank - 2];
  const bool isOneOp = d.opset() >= Opset::ios18 && d.chance(60);
  Value* mask = nullptr;
  if (d.chance(40)) {
    mask = causalMask(d, isOneOp && d.chance(40) ? boolean : dtype, queries, keys);
  } else if (d.chance(30)) {
    mask = d.variable(dtype, d.narrowed({queries, keys}));
  }
  if (isOneOp) {
    return d.create(Op::scaled_dot_product_attention,
                    {{"query", query}, {"key", key}, {"value", value}, {"attn_mask", mask}});
  }
  Shape perm = iota(rank);
  std::swap(perm[rank - 1], perm[rank - 2]);
  const bool usesFlag = d.chance(50);
  Value* scores = d.create(Op::matmul, {{"x", query},
                                        {"y", usesFlag ? key : d.transpose(key, perm)},
                                        d.flag("transpose_y", usesFlag)});
  scores = over(d, scores, std::sqrt(static_cast<double>(query->shape().back())));
  if (mask) scores = d.commuted(Op::add, scores, mask);
  const int64_t axis = !mask && d.chance(missChance) ? -2 : -1;
  return d.binary(Op::matmul, d.create(Op::softmax, {{"x", scores}, {"axis", axis}}), value);
}

Value* attention(Draft& d) {
  Value* query = d.real(3, 4);
  Shape shape = query->shape();
  if (d.chance(30)) shape[query->rank() - 2] = d.size();
  Value* key = d.variable(query->dtype(), shape);
  if (d.chance(30)) shape.back() = d.size();
  return attend(d, query, key, d.variable(query->dtype(), shape));
}

/// With its projections, heads and residual connection, on `[batch, tokens, features]`.
Value* attentionLayer(Draft& d) {
  Value* x = d.real(3, 3);
  const Shape shape = x->shape();
  const int64_t heads = d.between(1, 3);
  const int64_t width = d.between(1, 3);
  const auto project = [&](Value* from, int64_t outputs) {
    const int64_t terms = from->shape().back();
    const double bound = 1.2 / std::sqrt(static_cast<double>(terms));
    return d.create(Op::linear, {{"x", from},
                                 {"weight", d.weight(x->dtype(), {outputs, terms}, bound)},
                                 {"bias", d.maybe(d.noise(x->dtype(), {outputs}))}});
  };
  Value* parts[3];
  for (Value*& part : parts) {
    part = d.reshape(project(x, heads * width), {shape[0], shape[1], heads, width});
    part = d.transpose(part, {0, 2, 1, 3});
  }
  Value* mixed = d.transpose(attend(d, parts[0], parts[1], parts[2]), {0, 2, 1, 3});
  mixed = d.reshape(mixed, {shape[0], shape[1], heads * width});
  return d.commuted(Op::add, x, project(mixed, shape[2]));
}

}  // namespace

std::span<const Recipe> idiomRecipes() {
  static constexpr Recipe recipes[] = {{3, gelu},          {2, silu},    {2, mean},
                                       {4, normalization}, {1, softmax}, {3, attention},
                                       {2, attentionLayer}};
  return recipes;
}

}  // namespace milane::test::random
