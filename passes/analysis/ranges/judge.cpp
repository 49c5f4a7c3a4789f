#include "passes/analysis/ranges/judge.h"

#include <algorithm>
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/ops/slicing.h"
#include "passes/analysis/ranges/accumulator.h"
#include "passes/verify/difference.h"

namespace milane::passes {
namespace {

using namespace ir;

/// An error matters from this share of the value on, both as root mean squares.
constexpr double tolerance = 0.05;
/// A table's error is its worst anywhere, so it is allowed more.
constexpr double tableTolerance = 0.1;
/// For a slice that starts inside the last axis, on h13 and h14.
constexpr double sliceCeiling = 4094;

/// The worst recorded absolute error of the 33-point table that stands for `op`; 0 if it has none.
double tableErrorOf(const Operation* op) {
  constexpr std::pair<Op, double> errors[] = {{Op::erf, 0.0009}, {Op::gelu, 0.006},
                                              {Op::log, 0.007},  {Op::sigmoid, 0.0034},
                                              {Op::silu, 0.015}, {Op::tanh, 0.0017}};
  for (const auto& [name, error] : errors) {
    if (op && op->is(name)) return error;
  }
  return 0;
}

std::string nameOf(const Value& value) {
  if (!value.name.empty()) return fmt::format("'{}'", value.name);
  return value.producer(Op::const_) ? "this constant" : "this value";
}

const Location& placeOf(const Value& value) {
  return value.producer() ? value.location.orElse(value.producer()->location) : value.location;
}

/// The least power of two that brings `magnitude` down to `ceiling`.
double divisorFor(double magnitude, double ceiling) {
  return std::exp2(std::ceil(std::log2(magnitude / ceiling)));
}

double highestOf(const Tensor& tensor) { return std::ranges::max(Elements<float>(tensor)); }

bool squares(const Call& call) {
  const Operation& op = call.op();
  if (op.is(Op::mul)) return op.operand("x") == op.operand("y");
  if (op.is(Op::pow)) return call.tensor("y").size() == 1 && call.floats("y")[0] == 2;
  return op.is(Op::square) || op.is(Op::reduce_sum_square);
}

bool startsInsideLastAxis(const Call& call) {
  const bool byIndex = call.op().is(Op::slice_by_index);
  if (!byIndex && !call.op().is(Op::slice_by_size)) return false;
  const Cuts cuts = byIndex ? cutsByIndex(call) : cutsBySize(call);
  return !cuts.empty() && cuts.back().first != 0;
}

std::string sumFix(double magnitude) {
  return fmt::format("divide one operand and any bias by {:.6g} or more, and undo that later",
                     divisorFor(magnitude, sumCeiling));
}

}  // namespace

void Judge::given(const Value& value, const Extent& extent) {
  if (!value.producer()) record(value, extent.largest, largestHalf);
  if (extent.hasNan) {
    warn(value, "ane-nan",
         fmt::format("{} holds NaN, which the ANE is recorded to read as +inf", nameOf(value)),
         "mark missing values with a finite number or a mask");
  }
  if (extent.largest < halfOverflow) return;
  warn(value, "fp16-overflow",
       fmt::format("{} reaches {:.6g}, above fp16's 65504", nameOf(value), extent.largest),
       value.producer() ? "in a mask, write -40000. `milane compile` puts that for low values, "
                          "and 65504 for high ones"
                        : fmt::format("divide it by {:.6g} or more before it enters the model",
                                      divisorFor(extent.largest, largestHalf)));
}

void Judge::computed(const Call& call, const Value& value, const Tensor& wide,
                     const Extent& extent) {
  if (wide.size() == 0) return;
  if (extent.hasNan || (extent.hasInfinity && call.op().is(Op::log))) {
    return checkNotFinite(value, extent);
  }
  if (const std::optional<Sums> sums = sumsOf(call, wide)) {
    if (extent.fitsHalf()) return checkSums(value, *sums);
    record(value, extent.largest, sumCeiling);
  } else if (chip_ <= Chip::h14 && startsInsideLastAxis(call)) {
    return checkSlice(value, extent.largest);
  } else if (!call.def().movesElements && !call.def().isCompressed) {
    record(value, extent.largest, largestHalf);
  }
  if (!extent.fitsHalf()) return checkOverflow(call, value, extent);
  checkHiddenExp(call, value, wide);
  checkTable(value, extent.largest);
  checkDivisor(call, value);
}

void Judge::checkNotFinite(const Value& value, const Extent& extent) {
  warn(value, "ane-nan",
       extent.hasNan
           ? fmt::format("{} gives NaN in {}; the ANE has no NaN, and is recorded to give 0 or "
                         "+inf in its place",
                         value.producer()->name(), nameOf(value))
           : fmt::format("{} takes log(0), for which the ANE is recorded to give -45440, not -inf",
                         nameOf(value)),
       "keep the operand inside the op's domain, with `maximum` or an epsilon");
}

void Judge::checkOverflow(const Call& call, const Value& value, const Extent& extent) {
  const Operation& op = call.op();
  std::string fix;
  if (op.is(Op::exp) || op.is(Op::exp2)) {
    fix = fmt::format(
        "{} overflows above {}, and 'x' reaches {:.6g}: subtract its maximum first, or use "
        "`softmax`, which does",
        op.name(), op.is(Op::exp) ? "11.09" : "16", highestOf(call.tensor("x")));
  } else if (extent.hasInfinity) {
    fix = "it is infinite in fp32 too; keep any divisor from zero with an epsilon";
  } else if (squares(call)) {
    fix = fmt::format(
        "divide 'x' by {:.6g} or more before it is squared; a norm needs only its epsilon adjusted",
        divisorFor(std::sqrt(extent.largest), std::sqrt(largestHalf)));
  } else if (values_.lookup(&value).ceiling == sumCeiling) {
    fix = sumFix(extent.largest) + "; the ANE's sums stop at about 32752";
  } else {
    fix = fmt::format("make it smaller by a factor of {:.6g} or more; in a mask, write -40000",
                      divisorFor(extent.largest, largestHalf));
  }
  warn(value, "fp16-overflow",
       fmt::format("{} reaches {}, above fp16's 65504", nameOf(value),
                   extent.hasInfinity ? "infinity" : fmt::format("{:.6g}", extent.largest)),
       std::move(fix));
}

/// These two have small results, but fail on the ANE where an unguarded `exp` inside them would.
void Judge::checkHiddenExp(const Call& call, const Value& value, const Tensor& wide) {
  const bool isSoftplus = call.op().is(Op::softplus);
  if (!isSoftplus && !call.op().is(Op::reduce_log_sum_exp)) return;
  const double limit = isSoftplus ? 10.4 : 11.09;
  const double highest = highestOf(wide);
  if (highest <= limit) return;
  warn(value, "fp16-overflow",
       fmt::format("{} reaches {:.6g}, and above {} the ANE is reported to give 0 for {}",
                   nameOf(value), highest, limit, call.op().name()),
       "subtract the maximum before the exp; `milane compile` never gives the ANE this op");
}

void Judge::checkSums(const Value& value, const Sums& sums) {
  const std::string& op = value.producer()->name();
  const bool isAttention = op == "scaled_dot_product_attention";
  const std::string subject = (isAttention ? "a score of " : "") + nameOf(value);
  const std::optional<SumOverflow> overflow = findOverflow(sums);
  record(value, overflow ? overflow->magnitude : extentOf(sums.totals).largest, sumCeiling);
  if (overflow) {
    const auto [kind, magnitude, total] = *overflow;
    const std::string ceiling = fmt::format("above the reported ANE {} ceiling of about 32752",
                                            isAttention ? "matmul" : op);
    std::string message = fmt::format("{} reaches {:.6g}, {}", subject, magnitude, ceiling);
    if (kind != SumOverflow::Kind::total) {
      const bool isBound = kind == SumOverflow::Kind::bound;
      message = fmt::format(
          "{} ends at {:.6g}, but its running sum {} {:.6g}, {} ({})", subject, total,
          isBound ? "may reach" : "reaches", magnitude, ceiling,
          isBound ? "a bound over every order of the terms" : "computed in the order of the terms");
    }
    warn(value, "ane-sum-overflow", std::move(message), sumFix(magnitude));
  }
  if (const double error = fixedPointError(sums); error > tolerance) {
    warn(value, "ane-small-products",
         fmt::format("{} is off by {:.0f}% if each product is rounded to a multiple of 2^-16, as "
                     "the ANE is reported to do (one source disputes it)",
                     subject, error * 100),
         "multiply one operand and any bias by a power of two, and divide the result by it");
  }
}

void Judge::checkSlice(const Value& value, double largest) {
  record(value, largest, sliceCeiling);
  // From here on it rounds to 4096.
  if (largest < sliceCeiling + 1) return;
  warn(value, "ane-slice-overflow",
       fmt::format("{} reaches {:.6g}, and on {} a slice that starts inside the last axis is "
                   "recorded to turn anything above 4094 into infinity",
                   nameOf(value), largest, toString(chip_)),
       "slice another axis, or divide by 16 before the slice and multiply after it");
}

void Judge::checkTable(const Value& value, double largest) {
  const double error = tableErrorOf(value.producer());
  if (largest == 0 || error <= tableTolerance * largest) return;
  // As a probability, a sigmoid needs only a small absolute error. As a gate it needs more.
  const auto isGate = [](const Operand& use) { return use.user().is(Op::mul); };
  if (value.producer(Op::sigmoid) && llvm::none_of(value.uses(), isGate)) return;
  warn(value, "ane-table-error",
       fmt::format("{} stays within {:.3g} of zero, and the ANE's table for {} is recorded to be "
                   "off by up to {}",
                   nameOf(value), largest, value.producer()->name(), error),
       "allow for that absolute error, or use a polynomial that suits this narrow range");
}

void Judge::checkDivisor(const Call& call, const Value& value) {
  const Operation& op = call.op();
  if (!op.is(Op::real_div) && !op.is(Op::inverse) && !op.is(Op::rsqrt) && !op.is(Op::log)) return;
  const std::string_view param = op.is(Op::real_div) ? "y" : "x";
  const Value& source = *op.operand(param);
  const double error = tableErrorOf(source.producer());
  if (error == 0) return;
  const double epsilon = op.is(Op::real_div) ? 0 : call.real("epsilon");
  double least = INFINITY;
  for (const float x : call.floats(param)) least = std::min(least, std::abs(x + epsilon));
  if (least > error) return;
  Diagnostic* warning = warn(
      source, "ane-table-error",
      fmt::format("{} comes within {:.3g} of zero, and the ANE's table for {} is recorded to be "
                  "off by up to {}",
                  nameOf(source), least, source.producer()->name(), error),
      "add an epsilon well above that error, or use a formula that avoids the small value");
  if (!warning) return;
  warning->notes.push_back({placeOf(value).position(), op.name() + " magnifies the error here"});
}

void Judge::infinityMeets(const Value& source, const Operation& user) {
  Diagnostic* warning =
      warn(source, "ane-infinite-mask",
           fmt::format("{} holds an infinity that reaches {}, where the ANE does not follow IEEE "
                       "arithmetic",
                       nameOf(source), user.name()),
           "write a finite value, such as the -40000 that Apple advises for a mask, and keep it "
           "out of convolutions and matrix products");
  if (warning) warning->notes.push_back({user.location.position(), "it arrives here"});
}

bool Judge::diverges(const Value& value, const Tensor& wide, const Tensor& half) {
  const double error = relativeError(wide, half);
  if (error <= tolerance) return false;
  const Difference worst = differenceOf(wide, half);
  warn(value, "fp16-diverges",
       fmt::format(
           "{} {} in fp16: it has {:.6g} where fp32 gives {:.6g}", nameOf(value),
           std::isinf(error) ? "stops being finite" : fmt::format("is off by {:.0f}%", error * 100),
           worst.actual, worst.expected),
       "fp16 keeps three digits, and fewer below 6e-5: look here for a difference of near numbers, "
       "a large angle, or an operand that is too small");
  return true;
}

bool Judge::losesWholeNumber(const Value& value, const Tensor& wide, const Tensor& half) {
  const Elements<float> want(wide);
  const Elements<float> have(half);
  for (int64_t i = 0; i < want.size(); ++i) {
    // Any rounding can tip a fraction over, so only whole numbers are held to their value.
    if (want[i] != std::trunc(want[i]) || want[i] == std::trunc(have[i])) continue;
    warn(value, "fp16-diverges",
         fmt::format("{} has {} in fp16 where fp32 gives {}", nameOf(value), std::trunc(have[i]),
                     want[i]),
         "compute it in integers; fp16 holds every whole number only up to 2048");
    return true;
  }
  return false;
}

void Judge::record(const Value& value, double largest, double ceiling) {
  ValueRange& range = values_[&value];
  range.largest = std::max(range.largest, largest);
  range.ceiling = ceiling;
}

Diagnostic* Judge::warn(const Value& value, std::string_view code, std::string message,
                        std::string fix) {
  if (!reported_.emplace(&value, code).second) return nullptr;
  if (code.ends_with("-overflow") && !std::exchange(hasOverflowed_, true)) {
    message += "; first overflow in the program";
  }
  findings_.push_back({Severity::warning,
                       std::string(code),
                       std::move(message),
                       placeOf(value).position(),
                       {},
                       std::move(fix)});
  return &findings_.back();
}

Ranges Judge::finish() {
  Ranges ranges{std::move(findings_), {}};
  for (const auto& [value, range] : values_) {
    ranges.values.push_back(
        {value->name, placeOf(*value).position().line, range.largest, range.ceiling});
  }
  std::ranges::stable_sort(ranges.values, std::greater(),
                           [](const ValueRange& range) { return range.largest / range.ceiling; });
  return ranges;
}

}  // namespace milane::passes
