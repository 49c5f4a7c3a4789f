// Elementwise functions of two tensors, which broadcast as in numpy.
//
// Each function is a struct with one overload for floats and one for integers. Integers are int32
// values held in int64, so no step overflows before the result wraps back to int32.
#include <cmath>

#include "ir/ops/elementwise.h"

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
Declaration declareBinary(OpTable& ops, std::string_view name, std::string_view doc) {
  return ops.declare(name, doc)
      .where(T, numbers)
      .param(input("x", T))
      .param(input("y", T))
      .infer(inferArithmetic)
      .evaluate(zipXY<Function>)
      .axes(AxisRule::elementwise);
}

}  // namespace

void declareBinaryOps(OpTable& ops) {
  declareBinary<std::plus<>>(ops, "add", "`x + y`.");
  declareBinary<std::minus<>>(ops, "sub", "`x - y`.");
  declareBinary<std::multiplies<>>(ops, "mul", "`x * y`.");
  declareBinary<Divide>(ops, "real_div", "`x / y`. An integer quotient is truncated.");
  declareBinary<Power>(ops, "pow", "`x` to the power `y`.");
}

}  // namespace milane::ir
