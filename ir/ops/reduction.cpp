// Ops that fold some axes of a tensor away.
//
// Floats are summed and multiplied in fp64, so no partial sum overflows. Integers wrap as in int32.
#include "ir/tensor/kernels/reduction.h"

#include <cmath>
#include <cstdint>
#include <functional>
#include <ranges>

#include "ir/ops/named_axes.h"
#include "ir/schema/op_table.h"
#include "ir/tensor/kernels/extrema.h"
#include "ir/tensor/kernels/map.h"

namespace milane::ir {
namespace {

using std::int32_t;
using std::uint64_t;

constexpr auto itself = [](auto x) { return x; };
constexpr auto magnitude = [](auto x) { return std::abs(x); };
constexpr auto squared = [](auto x) { return x * x; };

/// Folds in fp64, whatever the type of `x`.
template <class Term, class Combine = std::plus<>>
Tensor foldReals(const Tensor& x, Ints axes, Term term, Combine combine = {}, double identity = 0) {
  const auto widened = [=](double value) { return term(value); };
  return isFloat(x.dtype()) ? reduce<float>(x, axes, identity, widened, combine)
                            : reduce<int32_t>(x, axes, identity, widened, combine);
}

template <class Term, class Combine = std::plus<>>
Tensor fold(const Tensor& x, Ints axes, Term term, Combine combine = {}, uint64_t identity = 0) {
  if (isFloat(x.dtype())) return foldReals(x, axes, term, combine, identity);
  const auto wrapped = [=](int64_t value) { return static_cast<uint64_t>(term(value)); };
  return reduce<int32_t>(x, axes, identity, wrapped, combine);
}

Tensor sum(const Tensor& x, Ints axes) { return fold(x, axes, itself); }
Tensor sumOfSquares(const Tensor& x, Ints axes) { return fold(x, axes, squared); }
Tensor product(const Tensor& x, Ints axes) { return fold(x, axes, itself, std::multiplies(), 1); }
Tensor l1Norm(const Tensor& x, Ints axes) { return fold(x, axes, magnitude); }

Tensor l2Norm(const Tensor& x, Ints axes) {
  return mapElements<double>(foldReals(x, axes, squared), [](double s) { return std::sqrt(s); });
}

Tensor logSum(const Tensor& x, Ints axes) {
  return mapElements<double>(foldReals(x, axes, itself), [](double s) { return std::log(s); });
}

Tensor largest(const Tensor& x, Ints axes) {
  return isFloat(x.dtype()) ? reduce<float>(x, axes, -INFINITY, itself, Maximum{})
                            : reduce<int32_t>(x, axes, INT32_MIN, itself, Maximum{});
}

Tensor smallest(const Tensor& x, Ints axes) {
  return isFloat(x.dtype()) ? reduce<float>(x, axes, INFINITY, itself, Minimum{})
                            : reduce<int32_t>(x, axes, INT32_MAX, itself, Minimum{});
}

/// Subtracts the maximum first, unless that is infinite and would leave NaN.
Tensor logSumExp(const Tensor& x, Ints axes) {
  const Tensor shift =
      mapElements<double>(largest(x, axes), [](double m) { return std::isfinite(m) ? m : 0; });
  const auto power = [](auto v, auto m) { return std::exp(static_cast<float>(v - m)); };
  const Tensor powers = isFloat(x.dtype()) ? zipElements<float>(x, shift, x.shape(), power)
                                           : zipElements<double>(x, shift, x.shape(), power);
  return zipElements<double>(logSum(powers, axes), shift, shift.shape(), std::plus());
}

/// The shape of `x` once `axes`, in rising order, are folded.
Shape reducedShape(const Call& call, Ints axes) {
  Shape shape = collapsed(call.shape("x"), axes);
  if (!call.flag("keep_dims")) {
    for (int64_t axis : std::views::reverse(axes)) shape.erase(shape.begin() + axis);
  }
  return shape;
}

Type inferReduction(const Call& call) {
  return {call.dtype("x"), reducedShape(call, namedAxes(call))};
}

/// `kernel` leaves the axes in place, with size 1.
template <Tensor (*kernel)(const Tensor&, Ints)>
Declaration declareReduction(OpTable& ops, Op op, std::string_view doc) {
  return ops.declare(op, doc)
      .where(T, numbers)
      .param(input("x", T))
      .param(axesOfX())
      .param(flag("keep_dims", false))
      .infer(inferReduction)
      .evaluate([](const Call& call) {
        return kernel(call.tensor("x"), namedAxes(call)).reshaped(call.resultShape());
      })
      .axes(AxisRule::reduced);
}

Type inferSearch(const Call& call) {
  const int64_t axis = call.axis("axis", call.rank("x"));
  const int64_t size = call.shape("x")[axis];
  if (size == 0) {
    call.fail("x", Code::shapeMismatch, "'x' must have an element along axis {}, but has shape {}",
              axis, shapeText(call.shape("x")));
  }
  const DType dtype = call.has("output_dtype") ? *parseDType(call.text("output_dtype")) : int32;
  if (dtype == DType::uint16 && size - 1 > UINT16_MAX) {
    call.fail("output_dtype", Code::argumentValue,
              "uint16 holds indices up to {}, but axis {} of 'x' has size {}", UINT16_MAX, axis,
              size);
  }
  return {dtype, reducedShape(call, Shape{axis})};
}

/// The index of the first element that no other `Beats`. As in numpy, NaN beats every number.
template <class In, class Beats>
Tensor searchAs(const Call& call) {
  const Elements<In> x(call.tensor("x"));
  Buffer<int32_t> result(call.resultShape());
  if (result.size() == 0) return result.finish();
  const AxisSplit split(x.shape(), call.axis("axis", call.rank("x")));
  std::vector<In> best(split.inner);
  const In* in = x.data();
  for (int32_t* out = result.begin(); out != result.end(); out += split.inner) {
    std::copy_n(in, split.inner, best.begin());
    for (int64_t k = 0; k < split.size; ++k, in += split.inner) {
      for (int64_t i = 0; i < split.inner; ++i) {
        if (Beats{}(in[i], best[i]) || (std::isnan(in[i]) && !std::isnan(best[i]))) {
          best[i] = in[i];
          out[i] = static_cast<int32_t>(k);
        }
      }
    }
  }
  return result.finish();
}

template <class Beats>
void declareSearch(OpTable& ops, Op op, std::string_view doc) {
  ops.declare(op, doc)
      .where(T, numbers)
      .param(input("x", T))
      .param(scalar("axis", int32).byDefault(-1).as(Role::axisNumbers))
      .param(flag("keep_dims", false))
      .infer(inferSearch)
      .evaluate([](const Call& call) {
        return isFloat(call.dtype("x")) ? searchAs<float, Beats>(call)
                                        : searchAs<int32_t, Beats>(call);
      })
      .axes(AxisRule::reduced)
      .revise(Opset::ios17)
      .param(choice("output_dtype", {"int32", "uint16"}).byDefault("int32"));
}

}  // namespace

void declareReductions(OpTable& ops) {
  declareReduction<sum>(ops, Op::reduce_sum, "The sum over `axes`.").trustedOnAne();
  declareReduction<mean>(ops, Op::reduce_mean,
                         "The mean over `axes`. That of integers is truncated.")
      .trustedOnAne();
  declareReduction<product>(ops, Op::reduce_prod, "The product over `axes`.");
  declareReduction<largest>(ops, Op::reduce_max, "The largest element over `axes`.").trustedOnAne();
  declareReduction<smallest>(ops, Op::reduce_min, "The smallest element over `axes`.")
      .trustedOnAne();
  declareReduction<sumOfSquares>(ops, Op::reduce_sum_square, "The sum of `x * x` over `axes`.")
      .trustedOnAne();
  declareReduction<l1Norm>(ops, Op::reduce_l1_norm, "The sum of `abs(x)` over `axes`.")
      .trustedOnAne();
  declareReduction<l2Norm>(ops, Op::reduce_l2_norm,
                           "The square root of the sum of `x * x` over `axes`.")
      .trustedOnAne();
  declareReduction<logSum>(ops, Op::reduce_log_sum, "The natural logarithm of the sum over `axes`.")
      .trustedOnAne();
  declareReduction<logSumExp>(ops, Op::reduce_log_sum_exp,
                              "The natural logarithm of the sum of `exp(x)` over `axes`.");

  declareSearch<std::greater<>>(ops, Op::reduce_argmax,
                                "The index of the largest element along `axis`. MIL leaves ties "
                                "open; the CPU takes the first.");
  declareSearch<std::less<>>(ops, Op::reduce_argmin,
                             "The index of the smallest element along `axis`. MIL leaves ties "
                             "open; the CPU takes the first.");
}

}  // namespace milane::ir
