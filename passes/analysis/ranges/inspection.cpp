#include "passes/analysis/ranges/inspection.h"

#include <cmath>

#include <llvm/ADT/STLExtras.h>

#include "ir/eval/interpreter.h"
#include "ir/walk.h"
#include "passes/analysis/ranges/judge.h"
#include "passes/analysis/scores.h"
#include "target/sim/chip_arithmetic.h"

namespace milane::passes {
namespace {

class LoweredArithmetic : public target::ChipArithmetic {
 public:
  using ChipArithmetic::ChipArithmetic;
  DType heldAs(DType declared) const override { return declared == fp32 ? fp16 : declared; }
};

const Tensor* tensorIn(const Datum& datum) {
  const auto* state = std::get_if<State>(&datum);
  return state ? state->cell.get() : std::get_if<Tensor>(&datum);
}

}  // namespace

/// The fp32 run, which judges each op as it goes, in nested blocks too.
class Inspection::Examiner : public WideArithmetic {
 public:
  /// Gets the faults that are found.
  Trail trail;

  Examiner(Inspection& inspection, Kind kind) : inspection_(inspection), kind_(kind) {}

  void given(const Value& value, const Extent& extent) {
    if (auto fault = faultOfGiven(value, extent)) inspection_.add(value, *std::move(fault), trail);
  }

  void record(const Value& value, const Extent& extent, double ceiling) {
    Reach& reach = inspection_.reaches[&value];
    reach = {std::max(reach.largest, extent.largest), ceiling};
  }

  Data evaluate(Call& call) override {
    Data results = call.evaluate();
    const Operation& op = call.op();
    const auto isTensor = [](const Datum& datum) { return std::holds_alternative<Tensor>(datum); };
    if (kind_ == Kind::cpu || op.blockCount() > 0 || op.def()->effect != Effect::none ||
        op.def()->readsOnlyType || !llvm::all_of(results, isTensor) || !hasSoundOperands(call)) {
      return results;
    }
    for (std::size_t i = 0; i < std::min(results.size(), op.resultCount()); ++i) {
      const Tensor& wide = std::get<Tensor>(results[i]);
      const Extent extent = extentOf(wide);
      if (const auto ceiling = ceilingOf(call, i, inspection_.chip_);
          ceiling && isFloat(wide.dtype())) {
        record(*op.result(i), extent, *ceiling);
      }
      if (auto fault = faultOfResult(call, i, wide, extent, inspection_.chip_)) {
        inspection_.add(*op.result(i), *std::move(fault), trail);
      }
    }
    if (auto doubt = target::innerOverflowOf(call); doubt && doubted_.insert(op.result()).second) {
      inspection_.doubts.push_back(*std::move(doubt));
    }
    return results;
  }

 private:
  /// They are tensors, and none holds NaN or a finite number beyond fp16. Judges the constants.
  bool hasSoundOperands(const Call& call) {
    bool isSound = true;
    for (const Operand& operand : call.op().operands()) {
      const Value& value = *operand.value();
      if (!value.type.isTensor()) return false;
      if (!isFloat(value.dtype()) || call.def().param(operand.param)->role == Role::setting)
        continue;
      const Extent extent =
          extentOf(value.constant() ? *value.constant()
                                    : std::get<Tensor>(*call.environment().datumOf(value)));
      if (value.constant()) given(value, extent);
      isSound &= extent.largest < halfOverflow && !extent.hasNan;
    }
    return isSound;
  }

  Inspection& inspection_;
  Kind kind_;
  ValueSet doubted_;
};

void Inspection::Trail::include(const Trail& operand) {
  error = std::max(error, operand.error);
  causes |= operand.causes;
  if (operand.to - operand.from > to - from) {
    std::tie(steepest, from, to) = std::tie(operand.steepest, operand.from, operand.to);
  }
}

Inspection::Inspection(Chip chip, const Tensors& inputs, double tolerance)
    : chip_(chip), tolerance_(tolerance) {
  for (const auto& [name, tensor] : inputs) ports_[name] = {tensor, tensor};
}

void Inspection::add(const Value& value, Diagnostic fault, Trail& trail) {
  const auto [entry, isNew] = faultOf_.try_emplace(&value, faults.size());
  if (isNew) faults.push_back({std::move(fault), value.name});
  trail.causes.resize(faults.size());
  trail.causes.set(entry->second);
}

void Inspection::run(const Function& step, Kind kind) {
  Examiner examiner(*this, kind);
  Arithmetic declared;
  target::ChipArithmetic asWritten(chip_);
  LoweredArithmetic lowered(chip_);
  Arithmetic& arithmetic = kind == Kind::cpu ? declared : kind == Kind::ane ? asWritten : lowered;

  llvm::DenseMap<const Value*, Trail> trails;
  Tensors wideInputs, actualInputs;
  for (const Value& input : step.body.params()) {
    const Twin& twin = ports_.at(input.name);
    wideInputs[input.name] = twin.wide;
    actualInputs[input.name] = twin.actual.to(arithmetic.heldAs(input.dtype()));
    examiner.trail = twin.trail;
    if (kind != Kind::cpu && isFloat(input.dtype()) && twin.trail.causes.none()) {
      const Extent extent = extentOf(twin.wide);
      examiner.record(input, extent, largestHalf);
      examiner.given(input, extent);
    }
    trails[&input] = examiner.trail;
  }

  const Interpreter interpreter(step);
  Interpreter::Run wide(interpreter, wideInputs, examiner);
  Interpreter::Run actual(interpreter, actualInputs, arithmetic);
  const ValueSet scores = scoresOf(step.body);
  for (const Operation& op : step.body) {
    if (op.is(Op::const_)) continue;
    examiner.trail = {};
    double loudest = 0;
    for (const Value* value : valuesUsedBy(op))
      loudest = std::max(loudest, trails.lookup(value).noise);
    for (const Value* value : valuesUsedBy(op)) {
      // In a sum, a term may be all wrong and still add nothing to the error.
      const Trail trail = trails.lookup(value);
      if (!(op.is(Op::add) || op.is(Op::sub)) || !(trail.noise < loudest / 16))
        examiner.trail.include(trail);
    }
    wide.execute(op);
    bool follows = op.def()->effect == Effect::random;
    try {
      if (!follows) actual.execute(op);
    } catch (const Error&) {
      follows = true;  // A fault has spoiled an index or a size, and is reported as it is.
    }
    for (const Value& result : op.results()) {
      const Datum right = *wide.datumOf(result);
      const Tensor* tensor = tensorIn(right);
      if (follows)
        actual.bind(result, tensor ? tensor->to(arithmetic.heldAs(result.dtype())) : right);
      Trail trail = examiner.trail;
      if (tensor && !follows) {
        const double before =
            std::exchange(trail.error, errorOf(*tensor, *tensorIn(*actual.datumOf(result))));
        trail.noise = hasNonFinite(*tensor) || std::isinf(trail.error)
                          ? INFINITY
                          : trail.error * extentOf(*tensor).typical;
        trail.include({.steepest = &result, .from = before, .to = trail.error});
        // A mask or a common offset hides the error of scores, until their softmax shows it.
        const bool isRight = trail.error <= (isFloat(result.dtype()) ? tolerance_ / 10 : 0) &&
                             !scores.contains(&result) && !hasNonFinite(*tensor);
        if (isRight) trail.causes.clear();
      }
      trails[&result] = std::move(trail);
    }
    if (op.def()->effect == Effect::writesState) trails[op.operand("input")] = examiner.trail;
    wide.release(op);
    actual.release(op);
  }

  const Tensors actualOutputs = actual.outputs();
  for (const auto& [name, tensor] : wide.outputs()) ports_[name] = {tensor, actualOutputs.at(name)};
  for (const Value& input : step.body.params()) {
    if (input.type.kind() == TypeKind::state) ports_[input.name].trail = trails[&input];
  }
  for (const Operand& output : step.body.outputs()) {
    ports_[output.param].trail = trails.lookup(output.value());
  }
}

double Inspection::conclude(const std::string& output) {
  auto& [wide, actual, trail] = ports_.at(output);
  const double error = errorOf(wide, actual);
  const bool isWrong = error > (isFloat(wide.dtype()) ? tolerance_ : 0) || extentOf(wide).hasNan;
  if (!isWrong) return error;
  if (trail.causes.none() && trail.steepest) {
    add(*trail.steepest,
        faultAt(*trail.steepest, "fp16-diverges",
                fmt::format("the error grows from {} to {} at {{}}, more than at any other op",
                            percentText(trail.from), percentText(trail.to)),
                "no one op is far off, but their roundings add up; keep the most sensitive ones in "
                "fp32"),
        trail);
  }
  for (const unsigned cause : trail.causes.set_bits()) faults[cause].reachesOutput = true;
  return error;
}

}  // namespace milane::passes
