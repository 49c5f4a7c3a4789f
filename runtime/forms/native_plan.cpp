#include "runtime/forms/native_plan.h"

#include <llvm/ADT/DenseSet.h>

#include "ir/clone.h"
#include "ir/names.h"
#include "ir/op_builder.h"
#include "ir/ports.h"
#include "ir/verify/verifier.h"
#include "passes/ane/partition.h"
#include "passes/ane/positions.h"
#include "passes/ane/state.h"
#include "passes/ane/support.h"
#include "passes/rewrite/rewriter.h"

namespace milane::runtime {
namespace {

using namespace ir;

const Block& bodyOf(const Step& step) { return step.program.module().function().body; }

const Value* inputNamed(const Step& step, std::string_view name) {
  for (const Value& input : bodyOf(step).params()) {
    if (input.name == name) return &input;
  }
  return nullptr;
}

bool hasOnlyTensorPorts(const Step& step) {
  return llvm::all_of(bodyOf(step).params(), [](const Value& v) { return v.type.isTensor(); }) &&
         llvm::all_of(bodyOf(step).outputs(),
                      [](const Operand& output) { return output.value()->type.isTensor(); });
}

/// The steps of a plan as one function, whose outputs include the next values of its states.
struct JoinedSteps {
  explicit JoinedSteps(const Plan& plan) {
    const Module& first = plan.steps.front().program.module();
    module.version = first.version;
    Function& function = module.addFunction("main", first.function().opset, plan.location);
    Block& body = function.body;
    OpBuilder builder(function.opset, body.terminator());
    std::map<std::string, Value*> wires;
    for (const Port& port : plan.inputs)
      wires[port.name] = body.addParam(port.name, {port.dtype, port.shape});
    for (const Step& step : plan.steps) {
      ValueMap copies;
      for (const Value& input : bodyOf(step).params())
        copies[&input] = builder.cast(wires.at(input.name), input.dtype());
      for (const Operation& op : bodyOf(step)) {
        const Operation& copy = body.append(clone(op, copies));
        const bool onlyMoves = op.def() && op.def()->movesElements;
        if (step.device == Device::ane || (onlyMoves && passes::fitsAne(op, *plan.target)))
          forAne.insert(&copy);
      }
      for (const Operand& output : bodyOf(step).outputs())
        wires[output.param] = copies.lookup(output.value());
    }
    for (const Port& port : plan.outputs) body.addOutput(port.name, wires.at(port.name));
    for (const auto& [state, next] : plan.nextStates) body.addOutput(next, wires.at(next));
  }

  Module module;
  llvm::DenseSet<const Operation*> forAne;
};

/// The device takes an int32 only as an input of one element.
bool hasOnlyPositionsAsIntegers(const Function& function) {
  const auto isWhole = [](const Port& port) { return port.dtype == int32; };
  return llvm::none_of(outputPorts(function), isWhole) &&
         llvm::all_of(inputPorts(function),
                      [&](const Port& port) { return !isWhole(port) || port.shape == Shape{1}; });
}

/// The step that may keep `state` in place, if any may.
std::optional<std::size_t> keeperOf(const Plan& plan, const Port& state, const std::string& next) {
  // A state of another width is reported to fail.
  constexpr int64_t widthUnit = 32;
  const auto isOutput = [&](const Port& port) {
    return port.name == state.name || port.name == next;
  };
  if (state.dtype != fp16 || state.shape.empty() || state.shape.back() % widthUnit != 0 ||
      llvm::any_of(plan.outputs, isOutput) ||
      llvm::count_if(plan.nextStates, [&](const auto& each) { return each.second == next; }) > 1) {
    return std::nullopt;
  }
  for (std::size_t i = plan.steps.size(); i-- > 0;) {
    const Step& step = plan.steps[i];
    // A later CPU step could still refuse the inputs, when the state had changed already.
    if (step.device != Device::ane || inputNamed(step, next)) break;
    const Value* old = inputNamed(step, state.name);
    const Value* fresh = bodyOf(step).terminator().operand(next);
    if (!old && !fresh) continue;
    const Type plain(fp16, state.shape);
    if (old && fresh && old->type == plain && fresh->type == plain &&
        llvm::size(bodyOf(step).outputs()) > 1) {
      return i;
    }
    break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Plan> withPositions(const Plan& plan) {
  const auto hasPosition = [](const Step& step) {
    return step.device == Device::cpu && llvm::any_of(bodyOf(step), passes::hasRunTimePosition);
  };
  const auto opsetOf = [](const Step& step) { return step.program.module().function().opset; };
  const auto canJoin = [&](const Step& step) {
    return hasOnlyTensorPorts(step) && opsetOf(step) == opsetOf(plan.steps.front());
  };
  if (llvm::none_of(plan.steps, hasPosition) || !llvm::all_of(plan.steps, canJoin))
    return std::nullopt;
  JoinedSteps joined(plan);
  Function& function = joined.module.function();
  for (Operation& op : llvm::make_early_inc_range(function.body)) {
    if (!passes::hasRunTimePosition(op)) continue;
    for (const Operation* made : passes::givePositions(function, op)) joined.forAne.insert(made);
  }
  passes::removeDeadCode(function);

  Plan result = plan;
  result.steps.clear();
  for (passes::PlannedStep& step :
       passes::partitionBy(function, joined.module.version, *plan.target,
                           [&](const Operation& op) { return joined.forAne.contains(&op); })) {
    if (step.onAne && !hasOnlyPositionsAsIntegers(step.module->function())) return std::nullopt;
    result.steps.push_back(
        {step.onAne ? Device::ane : Device::cpu, Program(std::move(step.module))});
  }
  result.stepFolders.assign(result.steps.size(), {});
  // The positions come from a CPU step at the start, which costs no dispatch.
  const auto costOf = [](const Plan& of) {
    return of.steps.size() - (of.steps.front().device == Device::cpu);
  };
  return costOf(result) < costOf(plan) ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<Plan> withNativeStates(const Plan& plan) {
  Plan result = plan;
  for (const Port& state : plan.inputs) {
    const auto next = plan.nextStates.find(state.name);
    if (next == plan.nextStates.end()) continue;
    const std::optional<std::size_t> keeper = keeperOf(result, state, next->second);
    if (!keeper) continue;
    std::unique_ptr<Module> module = clone(result.steps[*keeper].program.module());
    passes::restoreState(module->function(), state.name, next->second);
    settleNames(module->function());
    verify(*module);
    result.steps[*keeper].program = Program(std::move(module));
    result.nextStates.erase(state.name);
  }
  if (result.nextStates.size() == plan.nextStates.size()) return std::nullopt;
  return result;
}

}  // namespace milane::runtime
