// Rewrites a function so that values are held at the powers of two that ScaleChoice wants.
//
// Each op in turn reads its operands at exponents that suit it, and gives its result at whatever
// exponent follows. Constants take a factor where they can. Only where a value is needed at another
// exponent than it has does a `mul` appear. All of it is exact, but for the rounding of epsilons.
#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/known_values.h"
#include "ir/tensor/deferred.h"
#include "ir/walk.h"
#include "passes/ane/support.h"
#include "passes/cures/scale_choice.h"
#include "passes/precision/precision.h"
#include "target/sim/accumulator.h"
#include "target/sim/products.h"

namespace milane::passes {
namespace {

/// Other inputs than the samples take a value further, so it must leave this share of its range.
constexpr double margin = 0.25;
/// A constant factor of more powers of two than this is not a normal fp16 number.
constexpr int widestFactor = 14;

class Rescaler {
 public:
  explicit Rescaler(Patient& patient)
      : patient_(patient),
        choice_(patient),
        builder_(patient.function.opset, patient.function.body.terminator()) {}

  void run() {
    Block& body = patient_.function.body;
    std::vector<std::pair<Operation*, ScaleRule>> ops;
    for (Operation& op : body) {
      if (!isStoredConstant(&op)) ops.emplace_back(&op, scaleRuleOf(op, choice_.scores));
    }
    findTiedTables(ops);
    for (const auto& [op, rule] : ops) {
      builder_.moveBefore(*op);
      const int exponent = rewrite(*op, rule);
      for (Value& result : op->results()) {
        if (exponent != 0 && isFloat(result.dtype())) exponents_[&result] = exponent;
      }
      pinIfUnfit(*op);
    }
    builder_.moveBefore(body.terminator());
    for (Operand& output : body.outputs()) {
      if (const Operation* source = output.value()->producer())
        builder_.location = source->location;
      read(output, 0);
    }
    for (const auto& [op, rule] : ops) {
      for (Value& result : op->results()) {
        if (exponentOf(result) != 0 && !result.name.empty()) result.name += "_scaled";
      }
    }
  }

 private:
  /// An embedding that is also a layer's weight stays as it is in both, so that it is stored once.
  void findTiedTables(const std::vector<std::pair<Operation*, ScaleRule>>& ops) {
    llvm::DenseSet<const void*> tables;
    for (const auto& [op, rule] : ops) {
      const Tensor* table = op->is(Op::gather) ? op->operand("x")->constant() : nullptr;
      if (table && table->dtype() == fp16) tables.insert(sourceOf(*table));
    }
    for (const auto& [op, rule] : ops) {
      if (rule != ScaleRule::layer) continue;
      const Tensor* weight = op->operand(factorsOf(*op).first)->constant();
      if (weight && tables.contains(sourceOf(*weight))) tied_.insert(sourceOf(*weight));
    }
  }

  bool isTied(const Value& value) const {
    return !tied_.empty() && value.constant() && tied_.contains(sourceOf(*value.constant()));
  }

  /// `wanted`, unless the weight must stay as it is, or as another function has it.
  int agreedStep(const Value& weight, int wanted) {
    constexpr int64_t fewestShared = 1024;
    Treatment& treatment = patient_.treatment;
    if (isTied(weight)) return 0;
    if (!treatment.weights || elementCount(weight.shape()) < fewestShared) return wanted;
    const Tensor* twin = &treatment.weights->intern(*storageOf(weight)->constant());
    const auto settled = treatment.weightSteps.find(twin);
    if (settled != treatment.weightSteps.end()) return settled->second;
    treatment.newWeightSteps.emplace(twin, wanted);
    return wanted;
  }

  int exponentOf(const Value& value) const { return exponents_.lookup(&value); }
  int exponentOf(const Operation& op, std::string_view param) const {
    return exponentOf(*op.operand(param));
  }

  /// Returns the exponent of its float results.
  int rewrite(Operation& op, ScaleRule rule) {
    switch (rule) {
      case ScaleRule::carries: return carry(op);
      case ScaleRule::layer: return rewriteLayer(op);
      case ScaleRule::product: return rewriteProduct(op);
      case ScaleRule::square: return rewriteSquare(op);
      case ScaleRule::root: return rewriteRoot(op);
      case ScaleRule::quotient: return rewriteQuotient(op);
      case ScaleRule::norm: return rewriteNorm(op);
      case ScaleRule::fixed: break;
    }
    walkWithin(op, [&](Operation& inner) {
      for (Operand& operand : inner.operands()) read(operand, 0);
    });
    return 0;
  }

  /// `value` as it is held at `exponent`.
  Value* heldAt(Value& value, int exponent) {
    const int step = exponent - exponentOf(value);
    if (step == 0 || !isFloat(value.dtype())) return &value;
    if (Value* known = copies_.lookup({&value, exponent})) return known;
    Value* copy = storageOf(value) ? scaledStored(value, step) : multiplied(value, step);
    if (exponent == 0) copy->name = value.name;
    exponents_[copy] = exponent;
    return copies_[{&value, exponent}] = copy;
  }

  Value* scaledStored(const Value& value, int step) {
    // A bound or an epsilon stays finite and above zero, as it would in lowering.
    const bool isSetting = value.constant() && value.rank() == 0;
    if (!isSetting) return scaledConstant(value, step, builder_);
    const double scaled = std::ldexp(Elements<double>(*value.constant())[0], step);
    const Tensor exact = scalarTensor(fp32, scaled);
    const bool fits = std::abs(scaled) >= smallestNormalHalf && value.dtype() == fp32;
    return builder_.constant(fits ? exact : settingInHalf(exact).to(value.dtype()));
  }

  Value* multiplied(Value& value, int step) {
    const Extent extent = choice_.extentOf(value);
    const auto fitsAt = [&](int exponent) {
      return std::ldexp(extent.largest, exponent) <= largestHalf * (1 - margin) &&
             (extent.typical == 0 ||
              std::ldexp(extent.typical, exponent) >= smallestNormalHalf / 4);
    };
    const int from = exponentOf(value);
    const bool isOnCpu = (!value.producer() && value.dtype() == fp32 && !fitsAt(from)) ||
                         (value.producer() && value.producer()->pin) || !fitsAt(from + step);
    Value* product = &value;
    for (int left = step; left != 0;) {
      const int part =
          isOnCpu && value.dtype() == fp32 ? left : std::clamp(left, -widestFactor, widestFactor);
      product = builder_.create(Op::mul, {{"x", product}, {"y", std::ldexp(1.0, part)}});
      if (isOnCpu) product->producer()->pin = rescalesOnCpu;
      left -= part;
    }
    patient_.extents[product] = extent;
    return product;
  }

  void read(Operand& operand, int exponent) { operand.set(heldAt(*operand.value(), exponent)); }
  void read(Operation& op, std::string_view param, int exponent) {
    if (Value* value = op.operand(param)) op.setOperand(param, heldAt(*value, exponent));
  }

  /// An epsilon that is left to its default must be written out to be scaled.
  void readEpsilon(Operation& op, int exponent) {
    if (exponent == 0) return;
    if (!op.operand("epsilon"))
      op.setOperand("epsilon", builder_.constant(StaticCall(op).tensor("epsilon")));
    read(op, "epsilon", exponent);
  }

  int carry(Operation& op) {
    const auto isScaled = [&](const Operand& operand) {
      const bool isData = op.def()->param(operand.param)->role == Role::data;
      return isFloat(operand.value()->dtype()) &&
             (op.is(Op::clip) || op.is(Op::pad) || operand.param == "x" ||
              (isData && (!op.operand("x") || operand.param == "y" || operand.param == "update")));
    };
    const Value* x = op.operand("x");
    int exponent = choice_.exponentOf(isFloat(op.result()->dtype()) || !x ? *op.result() : *x);
    const bool canGrow = op.is(Op::reduce_sum) || op.is(Op::reduce_l1_norm) ||
                         op.is(Op::reduce_l2_norm) || op.is(Op::cumsum);
    // With one operand, it can pass on what it gets.
    if (x && (!storageOf(*x) || isTied(*x)) && !op.operand("y") && !op.operand("update")) {
      exponent = canGrow ? std::min(exponentOf(*x), choice_.limitOf(*op.result())) : exponentOf(*x);
    }
    for (Operand& operand : op.operands()) {
      if (isScaled(operand)) read(operand, exponent);
    }
    return exponent;
  }

  /// The exponent at which the result of a product is best made.
  int wantedFor(const Operation& op) {
    const Value& result = *op.result();
    const int shared = choice_.exponentOf(result);
    const int wanted =
        std::max(shared, std::min(choice_.needOf(op).value_or(shared), choice_.limitOf(result)));
    if (wanted > std::min(shared, 0) && choice_.needOf(op))
      patient_.note(result, "scaled up, so that its small products count");
    return wanted;
  }

  /// The exponents at which a constant factor keeps its digits and its range.
  std::pair<int, int> spanOf(const Value& factor, bool mayVanish) const {
    const Extent stored = extentOf(*storageOf(factor)->constant());
    const double largest = std::max(stored.largest, patient_.extents.lookup(&factor).largest);
    const int lowest = -roomUnder(stored.typical, 0x1p-11);
    const bool vanishes = stored.largest > 0 && stored.largest < 0x1p-16 && !mayVanish;
    const int highest = largest < halfOverflow ? std::max(roomUnder(0x1p15, largest), 0)
                                               : roomUnder(0x1p15, largest);
    if (stored.typical == 0) return {-roomUnder(1, 0), highest};
    return {std::min(vanishes ? lowest : std::min(lowest, 0), highest), highest};
  }

  int rewriteLayer(Operation& op) {
    const auto [constant, data] = factorsOf(op);
    Value& factor = *op.operand(constant);
    const Value& x = *op.operand(data);
    const Value& result = *op.result();
    const int sign = op.is(Op::real_div) ? -1 : 1;
    const int wanted = wantedFor(op);
    int from = exponentOf(x);
    if (target::sim::factorsOf(op, patient_.chip) == target::sim::Factors::weightCodes) {
      // The accumulator sums the codes, so only `x` can keep it in range.
      const double scale = extentOf(*storageOf(factor)->constant()).typical;
      const double sums = choice_.extentOf(result).largest / scale;
      from = std::min(from, roomUnder(2 * ScaleChoice::ceiling, sums));
      if (choice_.mayBeFarLarger(x)) {
        from = std::min(from, std::max(roomUnder(ScaleChoice::unboundedHeight, sums),
                                       -roomUnder(choice_.extentOf(x).typical, 0x1p-8)));
      }
      if (from < exponentOf(x))
        patient_.note(result, "scaled down, so that the sum over its weight's codes fits");
    }
    const Tensor& stored = *storageOf(factor)->constant();
    int step = 0;
    if (wanted != from ||
        (stored.dtype() == fp32 && (overflowsHalf(stored) || vanishesInHalf(stored)))) {
      const auto [lowest, highest] = spanOf(factor, sign > 0 && isOnlyAdded(result));
      step = sign * std::clamp(sign * (wanted - from), lowest, highest);
    }
    step = agreedStep(factor, step);
    if (from + step > choice_.limitOf(result)) from = std::min(from, wanted - step);
    if (from + step < wanted && choice_.needOf(op))
      from = std::max(from, std::min(wanted - step, choice_.limitOf(x)));
    read(op, data, from);
    read(op, constant, sign * step);
    read(op, "bias", from + step);
    return from + step;
  }

  int rewriteProduct(Operation& op) {
    auto [other, moved] = factorsOf(op);
    const Value& result = *op.result();
    const int wanted = wantedFor(op);
    const int natural = exponentOf(op, moved) + exponentOf(op, other);
    const bool mustFall = natural > (choice_.scores.contains(&result) ? std::min(wanted, 0)
                                                                      : choice_.limitOf(result));
    const auto roomOf = [&](std::string_view param) {
      return roomUnder(
          1, std::ldexp(choice_.extentOf(*op.operand(param)).largest, exponentOf(op, param)));
    };
    // The larger operand falls, or the smaller one rises.
    if (op.def()->weight.empty() && (roomOf(other) < roomOf(moved)) == mustFall)
      std::swap(moved, other);
    int exponent = exponentOf(op, moved);
    if (mustFall) {
      exponent += std::min(wanted, choice_.limitOf(result)) - natural;
    } else if (natural < wanted && choice_.needOf(op)) {
      exponent = std::max(
          exponent, std::min(exponent + wanted - natural, choice_.limitOf(*op.operand(moved))));
    }
    read(op, moved, exponent);
    read(op, "bias", exponent + exponentOf(op, other));
    return exponent + exponentOf(op, other);
  }

  int rewriteSquare(Operation& op) {
    const int exponent = std::min(exponentOf(op, "x"), choice_.limitOf(*op.result()) >> 1);
    read(op, "x", exponent);
    if (op.is(Op::mul)) op.setOperand("y", op.operand("x"));
    return 2 * exponent;
  }

  int rewriteRoot(Operation& op) {
    const int half = exponentOf(op, "x") >> 1;
    read(op, "x", 2 * half);
    if (op.is(Op::sqrt)) return half;
    readEpsilon(op, 2 * half);
    return -half;
  }

  int rewriteQuotient(Operation& op) {
    const int divisor = exponentOf(op, "y");
    if (storageOf(*op.operand("x"))) {
      read(op, "x", divisor);
      return 0;
    }
    if (exponentOf(op, "x") != divisor) {
      read(op, "x", std::min(choice_.limitOf(*op.operand("x")), 0));
      read(op, "y", std::min(choice_.limitOf(*op.operand("y")), 0));
    }
    return exponentOf(op, "x") - exponentOf(op, "y");
  }

  int rewriteNorm(Operation& op) {
    // Far down, the epsilon would vanish, so a value that has room is taken back up.
    int from = exponentOf(op, "x");
    if (from < -2)
      from = std::clamp(
          roomUnder(ScaleChoice::ceiling / 8, choice_.extentOf(*op.operand("x")).largest), from, 0);
    read(op, "x", from);
    readEpsilon(op, 2 * from);
    const Value* gamma = op.operand("gamma");
    int wanted = choice_.exponentOf(*op.result());
    if (!gamma || !storageOf(*gamma) || wanted == 0) return 0;
    const auto [lowest, highest] = spanOf(*gamma, true);
    wanted = std::clamp(wanted, lowest, highest);
    read(op, "gamma", wanted);
    read(op, "beta", wanted);
    return wanted;
  }

  bool isUnfit(const Value& value) const {
    const Operation* op = value.producer();
    if (isStoredConstant(op) || (!op && value.dtype() == fp16)) return false;
    const bool isSum = op && op->def() && !op->pin && op->def()->sums != Sums::none;
    const double range = isSum ? target::sim::sumOverflow : largestHalf;
    const bool isCopy = !op || (op->def() && (op->def()->movesElements || op->is(Op::cast)));
    return std::ldexp(choice_.extentOf(value).largest, exponentOf(value)) >
           range * (isCopy ? 1 : 1 - margin);
  }

  void pinIfUnfit(Operation& op) {
    if (llvm::any_of(op.results(), [&](const Value& result) { return isUnfit(result); }) ||
        llvm::any_of(op.operands(),
                     [&](const Operand& operand) { return isUnfit(*operand.value()); })) {
      pin(op, "its values pass fp16's range, and no scale can prevent that");
    }
  }

  Patient& patient_;
  const ScaleChoice choice_;
  OpBuilder builder_;
  llvm::DenseSet<const void*> tied_;
  /// Those that are not 0.
  llvm::DenseMap<const Value*, int> exponents_;
  llvm::DenseMap<std::pair<const Value*, int>, Value*> copies_;
};

}  // namespace

void rescale(Patient& patient) { Rescaler(patient).run(); }

}  // namespace milane::passes
