// Elementwise functions of two tensors, which broadcast as in numpy.
//
// Each function is a struct with one overload for floats and one for integers. Integers are int32
// values held in int64, so no step overflows before the result wraps back to int32.
#include <cmath>

#include "ir/ops/elementwise.h"
#include "ir/tensor/kernels/extrema.h"

namespace milane::ir {

Shape broadcastArguments(const Call& call, std::initializer_list<std::string_view> params) {
  Shape result;
  for (const auto* param = params.begin(); param != params.end(); ++param) {
    for (const auto* earlier = params.begin(); earlier != param; ++earlier) {
      if (broadcastShapes(call.shape(*earlier), call.shape(*param))) continue;
      call.fail(*param, Code::shapeMismatch,
                "cannot broadcast '{}' of shape {} with '{}' of shape {}", *earlier,
                shapeText(call.shape(*earlier)), *param, shapeText(call.shape(*param)));
    }
    result = *broadcastShapes(result, call.shape(*param));
  }
  return result;
}

namespace {

/// Thrown by an integer kernel, which has no infinity to give.
struct DivisionByZero {};

struct Divide {
  float operator()(float x, float y) const { return x / y; }
  int64_t operator()(int64_t x, int64_t y) const {
    if (y == 0) throw DivisionByZero{};
    return x / y;
  }
};

struct Modulo {
  float operator()(float x, float y) const {
    const float rest = std::fmod(x, y);
    if (rest == 0) return std::copysign(0.0F, y);
    return (rest < 0) == (y < 0) ? rest : rest + y;
  }
  int64_t operator()(int64_t x, int64_t y) const {
    const int64_t rest = x - Divide{}(x, y) * y;
    return rest == 0 || (rest < 0) == (y < 0) ? rest : rest + y;
  }
};

struct FloorDivide {
  /// In fp32, a quotient just below a whole number could round up to it, and disagree with Modulo.
  float operator()(float x, float y) const {
    return static_cast<float>(std::floor(static_cast<double>(x) / y));
  }
  int64_t operator()(int64_t x, int64_t y) const { return Divide{}(x - Modulo{}(x, y), y); }
};

struct Power {
  float operator()(float x, float y) const { return y == 2 ? x * x : std::pow(x, y); }
  int64_t operator()(int64_t x, int64_t y) const {
    if (y < 0) return Divide{}(int64_t{1}, x < -1 || x > 1 ? 2 : (*this)(x, -y));
    std::uint64_t result = 1;
    for (auto base = static_cast<std::uint64_t>(x); y > 0; y /= 2, base *= base) {
      if (y % 2 == 1) result *= base;
    }
    return static_cast<int64_t>(result);
  }
};

template <class Function>
Tensor zipXY(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Tensor& y = call.tensor("y");
  if (isFloat(x.dtype())) return zipElements<float>(x, y, call.resultShape(), Function{});
  try {
    return zipElements<int64_t>(x, y, call.resultShape(), Function{});
  } catch (const DivisionByZero&) {
    call.fail("y", Code::argumentValue, "an integer is divided by zero");
  }
}

Type inferArithmetic(const Call& call) {
  return {call.dtype("x"), broadcastArguments(call, {"x", "y"})};
}

template <class Function>
Declaration declareArithmetic(OpTable& ops, Op op, std::string_view doc) {
  return declareBinary(ops, op, doc).infer(inferArithmetic).evaluate(zipXY<Function>);
}

}  // namespace

void declareBinaryOps(OpTable& ops) {
  declareArithmetic<std::plus<>>(ops, Op::add, "`x + y`.").trustedOnAne();
  declareArithmetic<std::minus<>>(ops, Op::sub, "`x - y`.").trustedOnAne();
  declareArithmetic<std::multiplies<>>(ops, Op::mul, "`x * y`.").trustedOnAne();
  declareArithmetic<Divide>(ops, Op::real_div, "`x / y`. An integer quotient is truncated.")
      .fails(Fails::onIntegers)
      .trustedOnAne();
  declareArithmetic<FloorDivide>(ops, Op::floor_div, "`x / y`, rounded towards negative infinity.")
      .fails(Fails::onIntegers)
      .trustedOnAne();
  declareArithmetic<Modulo>(ops, Op::mod,
                            "The remainder of `floor_div`, which has the sign of `y`.")
      .fails(Fails::onIntegers);
  declareArithmetic<Maximum>(ops, Op::maximum, "The larger of `x` and `y`, or NaN if either is.")
      .trustedOnAne();
  declareArithmetic<Minimum>(ops, Op::minimum, "The smaller of `x` and `y`, or NaN if either is.")
      .trustedOnAne();
  declareArithmetic<Power>(ops, Op::pow, "`x` to the power `y`.")
      .fails(Fails::onIntegers)
      .trustedOnAne();
}

}  // namespace milane::ir
