// fp16 holds every whole number only up to 2048, so token 50250 would equal 50256.
//
// A value may be whole if it comes from an integer or from an fp32 input, by arithmetic on nothing
// but constants and other such values. So a residual stream is not, although an input starts it.
#include <cmath>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "ir/schema/op_def.h"
#include "passes/ane/support.h"
#include "passes/precision/precision.h"
#include "passes/rewrite/match.h"

namespace milane::passes {
namespace {

constexpr double largestExact = 2048;

/// In rising order of danger.
enum class Origin { none, flags, input, integers };

bool compares(const Operation& op) {
  return op.is(Op::equal) || op.is(Op::not_equal) || op.is(Op::less) || op.is(Op::less_equal) ||
         op.is(Op::greater) || op.is(Op::greater_equal);
}

bool rounds(const Operation& op) {
  return op.is(Op::floor) || op.is(Op::ceil) || op.is(Op::round) || op.is(Op::floor_div) ||
         op.is(Op::mod);
}

bool sums(const Operation& op) { return op.is(Op::cumsum) || op.is(Op::reduce_sum); }

bool keepsWhole(const Operation& op) {
  constexpr Op others[] = {Op::add,     Op::sub,      Op::mul,        Op::real_div,
                           Op::abs,     Op::relu,     Op::square,     Op::maximum,
                           Op::minimum, Op::clip,     Op::reduce_max, Op::reduce_min,
                           Op::pad,     Op::range_1d, Op::batch_norm, Op::topk};
  return op.def()->movesElements || rounds(op) || sums(op) || llvm::is_contained(others, op.kind());
}

class WholeNumbers {
 public:
  explicit WholeNumbers(Block& body) {
    for (const Value& input : body.params()) {
      if (input.dtype() == fp32) origins_[&input] = Origin::input;
    }
    body.walk([&](Operation& op) {
      if (!op.def() || op.is(Op::const_)) return;
      if (needsEveryDigit(op)) pinWithSources(op);
      if (op.resultCount() == 0 || op.result()->dtype() != fp32) return;
      if (const Origin origin = originOfResult(op); origin != Origin::none) {
        for (const Value& result : op.results()) origins_[&result] = origin;
      }
    });
    for (const Operand& output : body.outputs()) {
      Operation* op = output.value()->producer();
      if (origins_.lookup(output.value()) == Origin::integers) pinWithSources(*op);
    }
  }

 private:
  /// The most dangerous among the operands; none if a computed float has none.
  Origin originOfOperands(const Operation& op) const {
    Origin found = Origin::none;
    for (const Operand& operand : op.operands()) {
      const Value& value = *operand.value();
      if (!isFloat(value.dtype()) || isStoredConstant(value.producer())) continue;
      const Origin origin = origins_.lookup(&value);
      if (origin == Origin::none) return origin;
      found = std::max(found, origin);
    }
    return found;
  }

  Origin originOfResult(const Operation& op) const {
    if (op.is(Op::cast) && !isFloat(op.operand("x")->dtype())) {
      return bitWidth(op.operand("x")->dtype()) > 8 ? Origin::integers : Origin::flags;
    }
    if (origins_.empty() || !keepsWhole(op)) return Origin::none;
    const Origin origin = originOfOperands(op);
    if (origin != Origin::flags || !sums(op)) return origin;
    const int64_t count = elementCount(op.operand("x")->shape());
    return count == unknownSize || static_cast<double>(count) > largestExact ? Origin::integers
                                                                             : origin;
  }

  bool needsEveryDigit(const Operation& op) const {
    const bool takesAngle = op.is(Op::sin) || op.is(Op::cos) || op.is(Op::tan);
    const bool orders = op.is(Op::argsort) || op.is(Op::topk) || op.is(Op::reduce_argmax) ||
                        op.is(Op::reduce_argmin);
    const bool truncates = op.is(Op::cast) && isInteger(op.result()->dtype());
    if (!takesAngle && !orders && !truncates && !compares(op) && !rounds(op)) return false;
    const Origin origin = originOfOperands(op);
    if (origin < Origin::input) return false;
    // An angle that was given as it is has no reason to be large.
    if (takesAngle) return origin == Origin::integers || op.operand("x")->producer();
    return !compares(op) || !(isAgainstSmall(op, "x", "y") || isAgainstSmall(op, "y", "x"));
  }

  /// Rounding a number to fp16 keeps it on its side of a small whole number.
  static bool isAgainstSmall(const Operation& op, std::string_view param, std::string_view other) {
    const Value* value = op.operand(param);
    const Operation* source = value->producer();
    while (source && source->def()->movesElements && source->operand("x")) {
      source = source->operand("x")->producer();
    }
    return (!source || source->is(Op::cast)) &&
           std::abs(uniformValue(*op.operand(other)).value_or(largestExact)) < largestExact;
  }

  void pinWithSources(Operation& last) {
    std::vector<Operation*> pending{&last};
    while (!pending.empty()) {
      Operation& op = *pending.back();
      pending.pop_back();
      if (op.pin) continue;
      pin(op, "its values may be whole numbers, which fp16 holds only up to 2048");
      for (const Operand& operand : op.operands()) {
        const Value* value = operand.value();
        if (value->producer() && origins_.lookup(value) >= Origin::input)
          pending.push_back(value->producer());
      }
    }
  }

  llvm::DenseMap<const Value*, Origin> origins_;
};

}  // namespace

void pinWholeNumbers(Function& function) { const WholeNumbers pinning(function.body); }

}  // namespace milane::passes
