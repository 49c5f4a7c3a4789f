// What fp32 holds and fp16 does not: large whole numbers, extreme constants, and masks.
#include <cmath>

#include "harness/random/recipes.h"

namespace milane::test::random {
namespace {

using namespace ir;

/// Positions and token numbers, computed in floats and then used as whole numbers again.
Value* wholeNumbers(Draft& d) {
  Value* table = d.real(1);
  const double highest = d.pick({100.0, 3000.0, 70000.0});
  Value* n = d.cast(d.input(d.tensor(int32, {d.size()}, 0, highest)), fp32);
  if (d.chance(50)) n = d.commuted(Op::mul, n, d.pick({2.0, 3.0, 17.0}));
  if (d.chance(50)) n = d.commuted(Op::add, n, d.pick({1.0, 2049.0}));
  if (d.chance(30)) n = d.binary(Op::floor_div, n, d.pick({2.0, 7.0}));
  const int64_t form = d.below(3);
  const auto rows = static_cast<double>(table->shape()[0]);
  Value* rest = d.binary(Op::mod, n, form == 0 ? rows : 5);
  if (form == 0) return d.create(Op::gather, {{"x", table}, {"indices", d.cast(rest, int32)}});
  return form == 1 ? d.cast(rest, int32) : d.binary(d.pick({Op::equal, Op::less}), rest, 2.0);
}

/// Out of fp16's range, and back.
Value* excursion(Draft& d) {
  Value* x = d.real(1);
  if (x->dtype() != fp32) return nullptr;
  d.needsMeasuring = true;
  const double factor = d.pick({3e4, 1e6, 1e12, 1e-6, 1e-10});
  Value* far = d.commuted(Op::mul, x, factor);
  const int64_t form = d.below(5);
  if (form == 0)
    return d.create(Op::layer_norm,
                    {{"x", far}, {"axes", Shape{-1}}, {"epsilon", 1e-3 * factor * factor}});
  if (form == 1) far = d.unary(d.pick({Op::relu, Op::abs}), far);
  if (form == 2)
    far = d.commuted(Op::add, far, d.noise(fp32, d.narrowed(x->shape()), -factor, factor));
  if (form == 3) {
    const int64_t terms = x->shape().back();
    far =
        d.create(Op::linear, {{"x", far}, {"weight", d.noise(fp32, {d.size(), terms}, -0.7, 0.7)}});
  }
  return d.chance(50) ? d.binary(Op::real_div, far, factor) : d.commuted(Op::mul, far, 1 / factor);
}

/// A bound that stands for none, or a guard against dividing by zero.
Value* bound(Draft& d) {
  Value* x = d.real();
  const double huge = d.pick<double>({highestValue(x->dtype()), INFINITY, 6e4});
  switch (d.below(4)) {
    case 0:
      return d.create(
          Op::clip,
          {{"x", x}, {"alpha", d.scalar(x, d.pick({0.0, -huge}))}, {"beta", d.scalar(x, huge)}});
    case 1: return d.commuted(Op::maximum, x, -huge);
    case 2: return d.commuted(Op::minimum, x, huge);
    default: {
      Value* size = d.commuted(Op::add, d.unary(Op::abs, x), 0.5);
      return d.binary(Op::real_div, x, d.commuted(d.pick({Op::add, Op::maximum}), size, 1e-12));
    }
  }
}

/// A softmax over the places that an input marks, in the ways that libraries write it.
Value* maskedSoftmax(Draft& d) {
  Value* x = d.real(1);
  const DType dtype = x->dtype();
  const int64_t length = x->shape().back();
  std::vector<int> kept(length);
  for (int& each : kept) each = d.chance(60);
  kept[d.below(length)] = 1;
  const Tensor flags({length}, kept);
  const double lowest = -highestValue(dtype);
  const double hidden = d.pick({lowest, dtype == fp32 ? -1e9 : -3e4, -1e4});
  const auto given = [&](const Tensor& mask) {
    return d.chance(70) ? d.input(mask) : d.constant(mask);
  };
  Value* scores = nullptr;
  if (d.chance(40)) {
    Value* low = d.scalar(x, d.chance(30) ? -INFINITY : hidden);
    scores = d.create(Op::select, {{"cond", given(flags.to(boolean))}, {"a", x}, {"b", low}});
  } else if (d.chance(60)) {
    Value* ones = d.cast(given(flags), dtype);
    scores = d.commuted(Op::add, x,
                        d.commuted(Op::mul, d.binary(Op::sub, d.scalar(x, 1), ones), hidden));
  } else {
    std::vector<double> offsets(length);
    std::ranges::transform(kept, offsets.begin(), [=](int each) { return each != 0 ? 0 : hidden; });
    scores = d.commuted(Op::add, x, given(Tensor({length}, offsets).to(dtype)));
  }
  return d.create(Op::softmax, {{"x", scores}, {"axis", -1}});
}

}  // namespace

std::span<const Recipe> extremeRecipes() {
  static constexpr Recipe recipes[] = {
      {1, wholeNumbers}, {1, excursion}, {2, bound}, {2, maskedSoftmax}};
  return recipes;
}

}  // namespace milane::test::random
