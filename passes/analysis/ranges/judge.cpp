#include "passes/analysis/ranges/judge.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/converted_operands.h"
#include "passes/verify/difference.h"
#include "target/sim/chip_arithmetic.h"
#include "target/sim/methods.h"

namespace milane::passes {
namespace {

namespace sim = target::sim;

/// The fp16 number below the accumulator's 32768.
constexpr double sumCeiling = 32752;

/// The least power of two that brings `magnitude` down to `ceiling`.
double divisorFor(double magnitude, double ceiling) {
  return std::max(2.0, std::exp2(std::ceil(std::log2(magnitude / ceiling))));
}

bool squares(const Call& call) {
  const Operation& op = call.op();
  if (op.is(Op::mul)) return op.operand("x") == op.operand("y");
  if (op.is(Op::pow)) return call.tensor("y").size() == 1 && call.floats("y")[0] == 2;
  return op.is(Op::square) || op.is(Op::reduce_sum_square);
}

std::string sumFix(double magnitude) {
  return fmt::format("divide one operand and any bias by {:.6g} or more, and undo that later",
                     divisorFor(magnitude, sumCeiling));
}

std::string overflowFix(const Call& call, const Extent& extent) {
  const Operation& op = call.op();
  if (op.is(Op::exp) || op.is(Op::exp2)) {
    return fmt::format(
        "{} overflows above {}, and 'x' reaches {:.6g}: subtract its maximum first, or use "
        "`softmax`, which does",
        op.name(), op.is(Op::exp) ? "11.09" : "16", extentOf(call.tensor("x")).highest);
  }
  if (squares(call)) {
    return fmt::format(
        "divide 'x' by {:.6g} or more before it is squared; a norm needs only its epsilon adjusted",
        divisorFor(std::sqrt(extent.largest), std::sqrt(largestHalf)));
  }
  if (op.def()->sums != Sums::none) return sumFix(extent.largest);
  return fmt::format("make it smaller by a factor of {:.6g} or more; in a mask, write -40000",
                     divisorFor(extent.largest, largestHalf));
}

/// One result of `call` on operands rounded to fp16. Nothing if that makes an argument invalid,
/// such as the step of a range.
std::optional<Tensor> inHalf(const Call& call, std::size_t index, Arithmetic&& arithmetic) try {
  const auto round = [](const Tensor& x) { return x.to(fp16); };
  ConvertedOperands operands(call.environment(), round, fp16, fp16);
  Call again(call.op(), operands);
  return std::get<Tensor>(arithmetic.evaluate(again).at(index));
} catch (const Error&) {
  return std::nullopt;
}

bool readsInfinity(const Call& call) {
  return llvm::any_of(call.op().operands(), [&](const Operand& operand) {
    return call.def().param(operand.param)->role == Role::data &&
           hasNonFinite(std::get<Tensor>(*call.environment().datumOf(*operand.value())));
  });
}

/// IEEE's fp16 would be right, and the chip's is `error` off.
Diagnostic faultOfChip(const Call& call, std::size_t index, const Extent& extent, double error,
                       Chip chip) {
  const Operation& op = call.op();
  const Value& value = *op.result(index);
  const std::string off = "is off by " + percentText(error);
  if (readsInfinity(call)) {
    return faultAt(
        value, "ane-infinite-mask",
        fmt::format("{{}} {}: an infinity reaches this {}, and the ANE reads it as 65536", off,
                    op.name()),
        "write a finite value, such as the -40000 that Apple advises for a mask, and "
        "keep it out of convolutions and matrix products");
  }
  if (ceilingOf(call, index, chip) == sim::sliceCeiling) {
    return faultAt(value, "ane-slice-overflow",
                   fmt::format("{{}} reaches {:.6g}, and on {} a slice that starts inside the last "
                               "axis turns anything above 4094 into infinity",
                               extent.largest, toString(chip)),
                   "slice another axis, or divide by 16 before the slice and multiply after it");
  }
  if (op.def()->sums != Sums::none && (std::isinf(error) || op.operand("query"))) {
    const bool endsThere = extent.largest > sumCeiling;
    return faultAt(value, "ane-sum-overflow",
                   fmt::format("{{}} {} {:.6g}, {} the ANE's ceiling of 32752 for a sum",
                               endsThere ? "reaches" : "ends within", extent.largest,
                               endsThere ? "above" : "but on the way passes"),
                   sumFix(extent.largest));
  }
  if (op.def()->sums != Sums::none) {
    return faultAt(
        value, "ane-small-products",
        "{} " + off + ", because the ANE rounds each product to a multiple of 2^-16",
        "multiply one operand and any bias by a power of two, and divide the result by it");
  }
  if (op.is(Op::softplus)) {
    return faultAt(value, "fp16-overflow",
                   fmt::format("{{}} reaches {:.6g}, and above 10.4 the ANE gives 0 for softplus",
                               extent.largest),
                   "write `relu(x) + log(1 + exp(-abs(x)))`");
  }
  return faultAt(value, "ane-table-error",
                 fmt::format("{{}} {}, because the ANE takes this {} from a table", off, op.name()),
                 "use a form that suits this range, such as one through `tanh`");
}

}  // namespace

Diagnostic faultAt(const Value& value, std::string_view code, std::string_view message,
                   std::string fix) {
  std::string name = value.producer(Op::const_) ? "this constant" : "this value";
  if (!value.name.empty()) name = fmt::format("'{}'", value.name);
  const Location& place =
      value.producer() ? value.location.orElse(value.producer()->location) : value.location;
  return {Severity::warning,
          std::string(code),
          fmt::format(fmt::runtime(message), name),
          place.position(),
          {},
          std::move(fix)};
}

std::optional<Diagnostic> faultOfGiven(const Value& value, const Extent& extent) {
  if (extent.hasNan) {
    return faultAt(value, "ane-nan", "{} holds NaN, which the ANE reads as a large number",
                   "mark missing values with a finite number or a mask");
  }
  if (extent.largest < halfOverflow) return std::nullopt;
  return faultAt(value, "fp16-overflow",
                 fmt::format("{{}} reaches {:.6g}, above fp16's 65504", extent.largest),
                 fmt::format("divide it by {:.6g} or more; in a mask, write -40000",
                             divisorFor(extent.largest, largestHalf)));
}

std::optional<Diagnostic> faultOfResult(const Call& call, std::size_t index, const Tensor& wide,
                                        const Extent& extent, Chip chip) {
  const Operation& op = call.op();
  const Value& value = *op.result(index);
  if (extent.hasNan || (extent.hasInfinity && !readsInfinity(call) && op.is(Op::log))) {
    return faultAt(value, "ane-nan",
                   extent.hasNan ? op.name() + " gives NaN in {}, where the ANE gives a number"
                                 : "{} takes log(0), for which the ANE gives -45440, not -inf",
                   "keep the operand inside the op's domain, with `maximum` or an epsilon");
  }
  if (extent.largest >= halfOverflow) {
    return faultAt(value, "fp16-overflow",
                   fmt::format("{{}} reaches {:.6g}, above fp16's 65504", extent.largest),
                   overflowFix(call, extent));
  }
  if (extent.hasInfinity && !readsInfinity(call)) {
    return faultAt(value, "fp16-overflow", "{} reaches infinity, in fp32 too",
                   "keep a divisor from zero with an epsilon, and the operand of exp small");
  }
  const std::optional<Tensor> onChip = inHalf(call, index, target::ChipArithmetic(chip));
  const double error = onChip ? errorOf(wide, *onChip) : 0;
  const bool isWhole = !isFloat(wide.dtype());
  if (error <= (isWhole ? 0 : faultTolerance)) return std::nullopt;
  const std::optional<Tensor> rounded = inHalf(call, index, Arithmetic());
  if (!isWhole && rounded && errorOf(wide, *rounded) < error / 2) {
    return faultOfChip(call, index, extent, error, chip);
  }
  const Difference worst =
      wide.size() == onChip->size() ? differenceOf(wide, *onChip) : Difference();
  const std::string example =
      fmt::format("it has {:.6g} where fp32 gives {:.6g}", worst.actual, worst.expected);
  if (isWhole) {
    return faultAt(value, "fp16-diverges",
                   fmt::format("{} of {{}} flip in fp16: {}", percentText(error), example),
                   "compute it in integers; fp16 holds every whole number only up to 2048");
  }
  return faultAt(
      value, "fp16-diverges",
      fmt::format("{{}} is off by {} in fp16: {}", percentText(error), example),
      "fp16 keeps three digits, and fewer below 6e-5: look here for a difference of near "
      "numbers, a large angle, or an operand that is too small");
}

std::optional<double> ceilingOf(const Call& call, std::size_t index, Chip chip) {
  if (call.def().sums != Sums::none) return sumCeiling;
  if (sim::sliceOverflows(chip) && sim::startsInsideLastAxis(call)[index]) return sim::sliceCeiling;
  if (call.def().movesElements || call.def().isCompressed) return std::nullopt;
  return largestHalf;
}

}  // namespace milane::passes
