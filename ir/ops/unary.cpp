// Elementwise functions of one tensor.
#include <cmath>

#include "ir/ops/elementwise.h"
#include "ir/tensor/kernels/exponentials.h"
#include "ir/tensor/kernels/extrema.h"

namespace milane::ir {
namespace {

template <class Function>
Declaration declareOnFloats(OpTable& ops, Op op, std::string_view doc, Function) {
  return declareUnary(ops, op, doc).evaluate([](const Call& call) {
    return mapElements<float>(call.tensor("x"), Function{});
  });
}

/// `Function` takes a float, or an int32 held in an int64.
template <class Function>
Declaration declareOnNumbers(OpTable& ops, Op op, std::string_view doc, Function) {
  return declareUnary(ops, op, doc).where(T, numbers).evaluate([](const Call& call) {
    const Tensor& x = call.tensor("x");
    return isFloat(x.dtype()) ? mapElements<float>(x, Function{})
                              : mapElements<int64_t>(x, Function{});
  });
}

/// Declares `Function(x + epsilon)`. From ios17, `epsilon` need not have the precision of `x`.
template <class Function>
Declaration declareWithEpsilon(OpTable& ops, Op op, std::string_view doc, double byDefault,
                               Function) {
  return declareUnary(ops, op, doc)
      .param(scalar("epsilon", T).byDefault(byDefault))
      .evaluate([](const Call& call) {
        const auto epsilon = static_cast<float>(call.real("epsilon"));
        return mapElements<float>(call.tensor("x"),
                                  [=](float x) { return Function{}(x + epsilon); });
      })
      .revise(Opset::ios17)
      .param(scalar("epsilon", floats).byDefault(byDefault));
}

/// Zero and NaN stay as they are.
constexpr auto sign = []<class Number>(Number x) -> Number {
  if (x > 0) return 1;
  return x < 0 ? -1 : x;
};

Tensor evaluateThreshold(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor& alpha = call.tensor("alpha");
  return isFloat(x.dtype()) ? zipElements<float>(x, alpha, x.shape(), Maximum{})
                            : zipElements<std::int32_t>(x, alpha, x.shape(), Maximum{});
}

Type inferOrderedClip(const Call& call) {
  if (call.real("alpha") >= call.real("beta")) {
    call.fail("alpha", Code::argumentValue,
              "'alpha' must be less than 'beta', which is {:g}, but is {:g}", call.real("beta"),
              call.real("alpha"));
  }
  return call.type("x");
}

Tensor evaluateClip(const Call& call) {
  const auto low = static_cast<float>(call.real("alpha"));
  const auto high = static_cast<float>(call.real("beta"));
  return mapElements<float>(call.tensor("x"),
                            [=](float x) { return std::min(std::max(x, low), high); });
}

Type inferCast(const Call& call) { return {*parseDType(call.text("dtype")), call.shape("x")}; }

Tensor passX(const Call& call) { return call.tensor("x"); }

}  // namespace

void declareUnaryOps(OpTable& ops) {
  declareOnFloats(ops, Op::sqrt, "The square root of each element.", [](float x) {
    return std::sqrt(x);
  }).trustedOnAne();
  declareUnary(ops, Op::exp, "e to the power of each element.")
      .evaluate(mapX<exponential>)
      .trustedOnAne();
  declareUnary(ops, Op::erf, "The error function of each element.")
      .evaluate(mapX<errorFunction>)
      .trustedOnAne();
  declareOnFloats(ops, Op::ceil, "Rounds each element up to a whole number.",
                  [](float x) { return std::ceil(x); })
      .idempotent()
      .trustedOnAne();
  declareOnFloats(ops, Op::floor, "Rounds each element down to a whole number.",
                  [](float x) { return std::floor(x); })
      .idempotent()
      .trustedOnAne();
  declareOnFloats(ops, Op::round,
                  "Rounds each element to the nearest whole number, with ties to even.",
                  [](float x) { return std::rint(x); })
      .idempotent()
      .trustedOnAne();

  declareOnFloats(ops, Op::sin, "The sine of each element, an angle in radians.", [](float x) {
    return std::sin(x);
  }).trustedOnAne();
  declareOnFloats(ops, Op::cos, "The cosine of each element, an angle in radians.", [](float x) {
    return std::cos(x);
  }).trustedOnAne();
  declareOnFloats(ops, Op::tan, "The tangent of each element, an angle in radians.",
                  [](float x) { return std::tan(x); });
  declareOnFloats(ops, Op::asin, "The inverse sine of each element, in radians.",
                  [](float x) { return std::asin(x); });
  declareOnFloats(ops, Op::acos, "The inverse cosine of each element, in radians.",
                  [](float x) { return std::acos(x); });
  declareOnFloats(ops, Op::atan, "The inverse tangent of each element, in radians.", [](float x) {
    return std::atan(x);
  }).trustedOnAne();
  declareOnFloats(ops, Op::sinh, "The hyperbolic sine of each element.",
                  [](float x) { return std::sinh(x); });
  declareOnFloats(ops, Op::cosh, "The hyperbolic cosine of each element.",
                  [](float x) { return std::cosh(x); });
  declareUnary(ops, Op::tanh, "The hyperbolic tangent of each element.")
      .evaluate(mapX<hyperbolicTangent>)
      .trustedOnAne();
  declareOnFloats(ops, Op::atanh, "The inverse hyperbolic tangent of each element.",
                  [](float x) { return std::atanh(x); });

  declareOnNumbers(ops, Op::abs, "The magnitude of each element.",
                   [](auto x) { return std::abs(x); })
      .idempotent()
      .trustedOnAne();
  declareOnNumbers(ops, Op::sign, "-1, 0 or 1, as each element is negative, zero or positive.",
                   sign)
      .idempotent()
      .trustedOnAne();
  declareOnNumbers(ops, Op::square, "`x * x`.", [](auto x) { return x * x; }).trustedOnAne();
  declareOnNumbers(ops, Op::exp2, "2 to the power of each element.", [](auto x) {
    return std::exp2(x);
  }).trustedOnAne();

  declareWithEpsilon(ops, Op::inverse, "`1 / (x + epsilon)`.", 1e-4, [](float x) {
    return 1 / x;
  }).trustedOnAne();
  declareWithEpsilon(ops, Op::log, "The natural logarithm of `x + epsilon`.", 1e-45, [](float x) {
    return std::log(x);
  }).trustedOnAne();
  declareWithEpsilon(ops, Op::rsqrt, "`1 / sqrt(x + epsilon)`.", 1e-12, [](float x) {
    return 1 / std::sqrt(x);
  }).trustedOnAne();

  declareUnary(ops, Op::threshold, "`max(x, alpha)`.")
      .where(T, numbers)
      .param(scalar("alpha", T))
      .evaluate(evaluateThreshold)
      .trustedOnAne();

  declareUnary(ops, Op::clip, "Limits each element to the range from `alpha` to `beta`.")
      .param(scalar("alpha", T))
      .param(scalar("beta", T))
      .evaluate(evaluateClip)
      .trustedOnAne()
      .revise(Opset::ios17)
      .infer(inferOrderedClip);

  declareUnary(ops, Op::cast, "Converts to `dtype`. A float becomes an integer by truncation.")
      .where(T, numbersAndBool)
      .param(choice("dtype", {"fp16", "fp32", "int32", "bool"}))
      .infer(inferCast)
      .evaluate(passX)
      .trustedOnAne()
      .revise(Opset::ios17)
      .where(T, numbersAndBool | smallIntegers)
      .param(
          choice("dtype", {"fp16", "fp32", "int32", "bool", "int8", "uint8", "int16", "uint16"}));

  declareUnary(ops, Op::identity, "`x` itself, under another name.")
      .where(T, DTypeSet::all())
      .param(input("x", T).ofKind(std::nullopt))
      .evaluate([](const Call& call) { return Data{call.datum("x")}; })
      .movesElements();
}

}  // namespace milane::ir
