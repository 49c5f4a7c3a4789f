#include "target/sim/chip_arithmetic.h"

#include <cmath>

#include "ir/ops/named_axes.h"
#include "ir/tensor/half.h"
#include "ir/tensor/kernels/map.h"
#include "ir/tensor/kernels/reduction.h"
#include "target/sim/methods.h"

namespace milane::target {

using namespace ir;

Data ChipArithmetic::evaluate(Call& call) {
  const bool isHalf = sim::computesInHalf(call.op(), call.environment());
  const sim::Method* method = isHalf ? sim::methodFor(call.op(), chip_) : nullptr;
  if (!method) return call.evaluate();
  call.infer();
  return method->evaluate(call, chip_);
}

std::optional<Diagnostic> innerOverflowOf(const Call& call) {
  const Operation& op = call.op();
  const bool centres = op.is(Op::layer_norm) || op.is(Op::instance_norm);
  if (!centres && !op.is(Op::l2_norm) && !op.is(Op::reduce_l2_norm)) return std::nullopt;
  Tensor x = call.tensor("x").to(fp32);
  if (x.size() == 0 || !isFloat(call.dtype("x")) || hasNonFinite(x)) return std::nullopt;
  Shape axes = iota(call.rank("x"));
  if (call.def().param("axes")) {
    axes = namedAxes(call);
  } else {
    axes.erase(axes.begin(), centres ? axes.begin() + 2 : axes.end() - 3);
  }
  const auto squared = [](double v) { return v * v; };
  const Tensor inside =
      centres
          ? zipElements<float>(x, mean(x, axes), x.shape(),
                               [](float v, float centre) { return (v - centre) * (v - centre); })
          : reduce<float>(x, axes, 0.0, squared, std::plus());
  const double largest = std::ranges::max(Elements<float>(inside));
  if (largest < halfOverflow) return std::nullopt;
  Diagnostic warning = makeDiagnostic(
      Severity::warning, op.result()->location.orElse(op.location), Code::innerOverflow,
      fmt::format("inside this {}, a {} reaches {:.6g}, above fp16's 65504", op.name(),
                  centres ? "square" : "sum of squares", largest));
  warning.fix =
      "the simulator assumes that the ANE holds it, and no recording says whether it does";
  return warning;
}

}  // namespace milane::target
