#include "passes/ane/partition.h"

#include <map>

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include "ir/build_info.h"
#include "ir/clone.h"
#include "ir/names.h"
#include "ir/schema/op_def.h"
#include "ir/tensor/elements.h"
#include "ir/walk.h"
#include "passes/ane/schedule.h"
#include "passes/ane/step_limits.h"
#include "passes/ane/support.h"
#include "passes/pass_manager.h"
#include "target/limits.h"

namespace milane::passes {
namespace {

/// What is computed from constants alone for a parameter that must be constant, as a dilated weight
/// must, with each step on the way.
llvm::DenseSet<const Value*> neededAsConstants(const Block& body) {
  llvm::DenseSet<const Value*> pure;
  std::vector<const Value*> pending;
  body.walk([&](const Operation& op) {
    bool isPure = op.blockCount() == 0 && !op.hasEffects();
    for (const Operand& operand : op.operands()) {
      if (!pure.contains(operand.value())) {
        isPure = false;
      } else if (op.def() && (op.def()->param(operand.param)->isConstant ||
                              operand.param == op.def()->weight)) {
        pending.push_back(operand.value());
      }
    }
    for (const Value& result : op.results()) {
      if (isPure) pure.insert(&result);
    }
  });
  llvm::DenseSet<const Value*> needed;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!needed.insert(value).second) continue;
    for (const Operand& operand : value->producer()->operands()) pending.push_back(operand.value());
  }
  return needed;
}

Diagnostic tooManyPorts(const Operation& op) {
  Diagnostic cause = makeDiagnostic(
      Severity::warning, op.location, Code::limitExceeded,
      fmt::format("this {} needs more than {} ports by itself", op.name(), target::mostPorts));
  cause.code = "ane-port-count";
  return cause;
}

class Partitioner {
 public:
  Partitioner(Function& source, Version version, Chip chip, Schedule::Fits fits, StepLimits limits,
              NamePool& names)
      : source_(source),
        version_(version),
        chip_(chip),
        schedule_(source, chip, fits),
        misfits_(cutToFit(source.body, schedule_, limits)),
        names_(names) {}

  std::vector<PlannedStep> run() {
    reserveInterfaceNames();
    for (Operation& op : source_.body) {
      const auto stage = schedule_.stageOf(&op);
      if (!stage) continue;
      copyInto(*stage, op);
      if (misfits_.contains(*stage)) stepAt(*stage).causes.push_back(tooManyPorts(op));
      if (stage->side == Side::ane) continue;
      if (auto cause = whyNotOnAne(op, chip_)) stepAt(*stage).causes.push_back(*std::move(cause));
    }
    for (Operand& output : source_.body.outputs()) exportOutput(output);

    std::vector<PlannedStep> steps;
    for (auto& [stage, step] : steps_) {
      finish(*step.module);
      steps.push_back({stage.side == Side::ane && !misfits_.contains(stage), std::move(step.module),
                       std::move(step.causes)});
    }
    return steps;
  }

 private:
  struct Draft {
    std::unique_ptr<Module> module;
    Block* body = nullptr;
    ValueMap copies;
    llvm::StringMap<Value*> inputs;
    llvm::StringSet<> outputs;
    std::vector<Diagnostic> causes;
  };

  /// A stage that is never asked for makes no step.
  Draft& stepAt(Stage stage) {
    Draft& step = steps_[stage];
    if (step.module) return step;
    step.module = std::make_unique<Module>();
    step.module->version = version_;
    // Apple's compiler is reported to want a `buildInfo`, whatever it holds.
    addNote(*step.module, "milane-version", MILANE_VERSION);
    step.body = &step.module->addFunction("main", source_.opset, source_.location).body;
    return step;
  }

  /// A value that is an output travels between steps under that name, and so is exported once.
  void reserveInterfaceNames() {
    for (Value& input : source_.body.params()) {
      names_.claim(input.name);
      wires_[&input] = input.name;
    }
    for (Operand& output : source_.body.outputs()) {
      names_.claim(output.param);
      wires_.try_emplace(schedule_.unconverted(output.value()), output.param);
    }
  }

  void copyInto(Stage stage, const Operation& op) {
    for (Value* value : valuesUsedBy(op)) provide(stage, value);
    stepAt(stage).body->append(clone(op, stepAt(stage).copies));
  }

  /// Makes `value` available in `stage`.
  Value* provide(Stage stage, Value* value) {
    ValueMap& copies = stepAt(stage).copies;
    if (Value* copy = copies.lookup(value)) return copy;
    // As an input of the step it would be no constant, so a CPU step computes it afresh.
    const bool mustBeLocal = stage.side == Side::cpu && neededAsConstants_.contains(value);
    if (mustBeLocal || schedule_.isConstant(value->producer())) {
      copyConstant(stage, *value->producer());
    } else if (Value* source = schedule_.unconverted(value);
               source == value || arrivesConverted(stage, *source)) {
      copies[value] = importInto(stage, *source, value->type);
    } else {
      copyInto(stage, *value->producer());
    }
    return copies[value];
  }

  /// Operands first, and without recursion, since a chain of constant ops can be long.
  void copyConstant(Stage stage, const Operation& root) {
    ValueMap& copies = stepAt(stage).copies;
    std::vector<const Operation*> pending{&root};
    while (!pending.empty()) {
      const Operation& op = *pending.back();
      const auto missing = llvm::find_if(
          op.operands(), [&](const Operand& operand) { return !copies.count(operand.value()); });
      if (missing == op.operands().end()) {
        stepAt(stage).body->append(clone(op, copies));
        pending.pop_back();
      } else {
        pending.push_back(missing->value()->producer());
      }
    }
  }

  /// The runtime can convert `source` on its way in, unless the step has or needs it unconverted.
  bool arrivesConverted(Stage stage, Value& source) const {
    if (stage.side == Side::ane) return true;
    return schedule_.stageOf(source.producer()) != stage &&
           llvm::all_of(source.uses(), [&](const Operand& use) {
             const Operation& user = use.user();
             const auto userStage = schedule_.stageOf(&user);
             if (userStage) return *userStage != stage;
             return user.is(Op::cast) && user.parent() == &source_.body;
           });
  }

  Value* importInto(Stage stage, Value& source, const Type& type) {
    const auto [wire, isNew] = wires_.try_emplace(&source);
    if (isNew)
      wire->second = names_.fresh(source.name.empty() ? source.producer()->name() : source.name);
    const std::string name = wire->second;
    if (const auto from = schedule_.stageOf(source.producer())) exportAs(*from, source, name);
    Value*& input = stepAt(stage).inputs[name];
    if (!input) input = stepAt(stage).body->addParam(name, type, source.location);
    return input;
  }

  void exportAs(Stage stage, Value& value, const std::string& name) {
    if (!stepAt(stage).outputs.insert(name).second) return;
    stepAt(stage).body->addOutput(name, provide(stage, &value));
  }

  void exportOutput(const Operand& output) {
    Value* source = schedule_.unconverted(output.value());
    if (const auto stage = schedule_.stageOf(source->producer())) {
      exportAs(*stage, *source, output.param);
    } else if (source->producer() || source->name != output.param) {
      // A constant, or an input under another name.
      exportAs(schedule_.lastStage(), *output.value(), output.param);
    }
  }

  Function& source_;
  Version version_;
  Chip chip_;
  Schedule schedule_;
  std::set<Stage> misfits_;
  std::map<Stage, Draft> steps_;
  llvm::DenseSet<const Value*> neededAsConstants_ = neededAsConstants(source_.body);
  NamePool& names_;
  /// The name under which a value passes between steps.
  llvm::DenseMap<const Value*, std::string> wires_;
};

}  // namespace

std::vector<PlannedStep> partition(Function& function, Version version, Chip chip,
                                   int64_t stepBytes) {
  NamePool names;
  return Partitioner(function, version, chip, fitsAne, {stepBytes}, names).run();
}

std::vector<PlannedStep> partitionBy(Function& function, Version version, Chip chip,
                                     llvm::function_ref<bool(const Operation&)> goesToAne) {
  NamePool names;
  const auto fits = [&](const Operation& op, Chip) { return goesToAne(op); };
  return Partitioner(function, version, chip, fits, {macStepBytes}, names).run();
}

std::vector<PlannedStep> halve(const Module& step, NamePool& names) {
  const std::unique_ptr<Module> copy = clone(step);
  Function& function = copy->function();
  const int64_t ops =
      llvm::count_if(function.body, [](const Operation& op) { return !isStoredConstant(&op); });
  const auto always = [](const Operation&, Chip) { return true; };
  return Partitioner(function, step.version, {}, always, {INT64_MAX, ops / 2 + 4}, names).run();
}

}  // namespace milane::passes
