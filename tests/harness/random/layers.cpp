// Products, convolutions, pools and normalisations.
#include <cmath>

#include "harness/random/recipes.h"

namespace milane::test::random {
namespace {

using namespace ir;

/// For weights that keep a sum of `terms` products near the size of its inputs.
double boundFor(int64_t terms) { return 1.7 / std::sqrt(static_cast<double>(terms)); }

Value* epsilon(Draft& d, const Value* x) { return d.maybe(d.scalar(x, d.pick({1e-5, 1e-3, 0.5}))); }

Value* normalizeBatch(Draft& d, Value* x) {
  const Shape channels{x->shape()[1]};
  return d.create(Op::batch_norm, {{"x", x},
                                   {"mean", d.noise(x->dtype(), channels)},
                                   {"variance", d.noise(x->dtype(), channels, 0.3, 2)},
                                   {"gamma", d.maybe(d.noise(x->dtype(), channels, -1.5, 1.5))},
                                   {"beta", d.maybe(d.noise(x->dtype(), channels))},
                                   {"epsilon", epsilon(d, x)}});
}

/// At times a scale or shift, mostly along `axis`, which could fold into the weights before it.
Value* withEpilogue(Draft& d, Value* y, int64_t axis) {
  while (y->rank() > 0 && d.chance(35)) {
    if (y->rank() >= 3 && d.chance(30)) {
      y = normalizeBatch(d, y);
      continue;
    }
    Shape shape(y->rank() - axis, 1);
    shape[0] = y->shape()[axis];
    if (d.chance(40)) shape = d.chance(50) ? Shape{} : d.narrowed(y->shape());
    Value* constant = d.noise(y->dtype(), shape, 0.5, 1.5);
    y = d.chance(10)
            ? d.binary(Op::real_div, y, constant)
            : d.commuted(d.pick({Op::add, Op::add, Op::mul, Op::mul, Op::sub}), y, constant);
  }
  return y;
}

Value* matmul(Draft& d) {
  Value* known = d.real(1);
  const int64_t rank = known->rank();
  const bool isLeft = d.chance(70);
  const bool turnsKnown = rank > 1 && d.chance(30);
  const int64_t terms = known->shape()[rank - (rank == 1 || isLeft != turnsKnown ? 1 : 2)];

  Shape shape{terms};
  const bool isVector = d.chance(8);
  const bool turnsOther = !isVector && d.chance(40);
  if (!isVector) shape.insert(shape.begin() + (isLeft != turnsOther), d.size());
  if (!isVector && d.chance(35)) {
    const Shape batch =
        rank > 2 ? d.narrowed({known->shape().begin(), known->shape().end() - 2}) : Shape{d.size()};
    shape.insert(shape.begin(), batch.begin(), batch.end());
  }
  Value* other = d.chance(65) ? d.weight(known->dtype(), shape, boundFor(terms))
                              : d.variable(known->dtype(), shape);
  Value* y = d.create(Op::matmul, {{"x", isLeft ? known : other},
                                   {"y", isLeft ? other : known},
                                   d.flag("transpose_x", isLeft ? turnsKnown : turnsOther),
                                   d.flag("transpose_y", isLeft ? turnsOther : turnsKnown)});
  return withEpilogue(d, y, y->rank() - 1);
}

Value* linear(Draft& d) {
  Value* x = d.real(1);
  const int64_t terms = x->shape().back();
  const int64_t outputs = d.chance(40) ? terms : d.size();
  Value* y =
      d.create(Op::linear, {{"x", x},
                            {"weight", d.weight(x->dtype(), {outputs, terms}, boundFor(terms))},
                            {"bias", d.maybe(d.noise(x->dtype(), {outputs}))}});
  return withEpilogue(d, y, y->rank() - 1);
}

/// The arguments that convolutions and pools share.
struct Window {
  Window(Draft& d, const Value& x) : padType(d.pick({"valid", "same", "custom"})) {
    const bool isPointwise = d.chance(25);
    for (int64_t axis = 2; axis < x.rank(); ++axis) {
      const int64_t widest = padType == "valid" ? std::min<int64_t>(x.shape()[axis], 3) : 3;
      kernel.push_back(isPointwise ? 1 : d.between(1, widest));
      strides.push_back(d.pick({1, 1, 1, 2}));
      for (int side = 0; side < 2; ++side) {
        pad.push_back(padType == "custom" ? d.below(kernel.back()) : 0);
      }
    }
    if (padType == "same" && d.opset() >= Opset::ios16 && d.chance(15)) padType = "same_lower";
  }

  NamedArgument stridesArgument(Draft& d) const {
    return d.setting("strides", strides, elementCount(strides) == 1);
  }
  NamedArgument padArgument(Draft& d) const { return d.setting("pad", pad, padType != "custom"); }

  std::string_view padType;
  Shape kernel, strides, pad;
};

/// At times padded by an op, which could fold into the window after it.
Value* image(Draft& d) {
  Value* x = d.real(3, d.pick({4, 4, 5}));
  if (d.chance(80)) return x;
  Shape amounts(2 * (x->rank() - d.pick({2, 2, 2, 1})));
  for (int64_t& amount : amounts) amount = d.below(2);
  return d.create(Op::pad, {{"x", x},
                            {"pad", amounts},
                            {"mode", d.pick({"constant", "constant", "constant", "replicate"})},
                            {"constant_val", d.pick({0.0, 0.0, 0.0, 1.0})}});
}

Value* convolution(Draft& d) {
  Value* x = image(d);
  const bool isTransposed = d.chance(25);
  const Window window(d, *x);
  const int64_t inputs = x->shape()[1];
  const int64_t groups = d.chance(60) ? 1 : d.factored(inputs, 2)[0];
  const int64_t outputs =
      d.chance(35) ? inputs : groups * (groups == 1 ? d.size() : d.between(1, 2));
  Shape shape = isTransposed ? Shape{inputs, outputs / groups} : Shape{outputs, inputs / groups};
  shape.insert(shape.end(), window.kernel.begin(), window.kernel.end());
  Shape dilations = window.kernel;
  for (int64_t& dilation : dilations) dilation = d.chance(12) ? 2 : 1;
  const double bound = boundFor(elementCount(shape) / outputs);
  Value* y = d.create(isTransposed ? Op::conv_transpose : Op::conv,
                      {{"x", x},
                       {"weight", d.weight(x->dtype(), shape, bound)},
                       {"bias", d.maybe(d.noise(x->dtype(), {outputs}))},
                       window.stridesArgument(d),
                       window.padArgument(d),
                       d.setting("pad_type", window.padType, window.padType == "valid"),
                       d.setting("dilations", dilations, elementCount(dilations) == 1),
                       d.setting("groups", groups, groups == 1)});
  return withEpilogue(d, y, 1);
}

Value* pool(Draft& d) {
  Value* x = image(d);
  const Window window(d, *x);
  std::vector<NamedArgument> arguments{{"x", x},
                                       {"kernel_sizes", window.kernel},
                                       {"pad_type", window.padType},
                                       window.stridesArgument(d),
                                       window.padArgument(d),
                                       d.flag("ceil_mode", d.chance(15))};
  if (d.chance(50)) return d.createOp(Op::max_pool, arguments).result();
  arguments.push_back(d.flag("exclude_padding_from_average", d.chance(50)));
  return d.createOp(Op::avg_pool, arguments).result();
}

Value* batchNorm(Draft& d) { return withEpilogue(d, normalizeBatch(d, d.real(3)), 1); }

Value* instanceNorm(Draft& d) {
  Value* x = d.real(3);
  const Shape channels{x->shape()[1]};
  Value* y =
      d.create(Op::instance_norm, {{"x", x},
                                   {"gamma", d.maybe(d.noise(x->dtype(), channels, 0.5, 1.5))},
                                   {"beta", d.maybe(d.noise(x->dtype(), channels))},
                                   {"epsilon", epsilon(d, x)}});
  return withEpilogue(d, y, 1);
}

Value* layerNorm(Draft& d) {
  Value* x = d.real(1);
  const Shape axes = d.someAxes(x->rank());
  const Shape sizes = permuted(x->shape(), axes);
  Value* y = d.create(Op::layer_norm,
                      {{"x", x},
                       d.setting("axes", d.spelled(axes, x->rank()), rankOf(axes) == x->rank()),
                       {"gamma", d.maybe(d.noise(x->dtype(), sizes, 0.5, 1.5))},
                       {"beta", d.maybe(d.noise(x->dtype(), sizes))},
                       {"epsilon", epsilon(d, x)}});
  return withEpilogue(d, y, axes.back());
}

Value* l2Norm(Draft& d) {
  Value* x = d.real(3);
  return d.create(Op::l2_norm, {{"x", x}, {"epsilon", epsilon(d, x)}});
}

Value* prelu(Draft& d) {
  Value* x = d.real(3);
  return d.create(Op::prelu, {{"x", x}, {"alpha", d.noise(x->dtype(), {x->shape()[1]})}});
}

}  // namespace

std::span<const Recipe> layerRecipes() {
  static constexpr Recipe recipes[] = {{11, matmul},   {9, linear},    {12, convolution},
                                       {3, pool},      {2, batchNorm}, {2, instanceNorm},
                                       {4, layerNorm}, {1, l2Norm},    {1, prelu}};
  return recipes;
}

}  // namespace milane::test::random
