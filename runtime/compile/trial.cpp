#include "runtime/compile/trial.h"

#include "ir/eval/interpreter.h"
#include "ir/ops/seeds.h"
#include "passes/analysis/ranges/extent.h"
#include "target/sim/chip_arithmetic.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// For each output and state, its name and the name that the steps give its last value.
std::map<std::string, std::string> resultsOf(const Plan& plan) {
  std::map<std::string, std::string> names;
  for (const Port& port : plan.outputs) names[port.name] = port.name;
  for (const Port& port : plan.inputs) {
    if (port.isState) names[port.name] = port.name;
  }
  for (const auto& [state, next] : plan.nextStates) names[state] = next;
  return names;
}

}  // namespace

Tensors referenceOf(const Function& function, const Tensors& inputs, WideArithmetic&& wide) {
  const SeedScope sameDraws;
  return Interpreter(function).run(inputs, wide);
}

Tensors simulate(const Plan& plan, const Tensors& inputs) {
  struct OnCpu : Arithmetic {
    bool keepsWeights() const override { return false; }
  } onCpu;
  target::ChipArithmetic onAne(plan.target.value_or(Chip::m1));
  const SeedScope sameDraws;
  Tensors values = inputs;
  for (const Step& step : plan.steps) {
    const Function& function = step.program.module().function();
    Tensors taken;
    for (const Value& input : function.body.params()) {
      taken[input.name] = values.at(input.name).to(input.dtype());
    }
    Arithmetic& arithmetic = step.device == Device::ane ? static_cast<Arithmetic&>(onAne) : onCpu;
    for (auto& [name, tensor] : Interpreter(function).run(taken, arithmetic)) values[name] = tensor;
  }
  Tensors results;
  for (const auto& [name, last] : resultsOf(plan)) results[name] = values.at(last);
  return results;
}

std::vector<OutputError> errorsOf(const Tensors& expected, const Tensors& actual) {
  std::vector<OutputError> errors;
  for (const auto& [name, tensor] : expected) {
    errors.push_back({name, passes::errorOf(tensor, actual.at(name))});
  }
  return errors;
}

void keepWorst(std::vector<OutputError>& worst, const std::vector<OutputError>& errors) {
  if (worst.empty()) worst = errors;
  for (auto&& [kept, output] : llvm::zip(worst, errors))
    kept.error = std::max(kept.error, output.error);
}

std::vector<OutputError> inspect(const Plan& plan, passes::Inspection& inspection) {
  using enum passes::Inspection::Kind;
  for (const Step& step : plan.steps) {
    inspection.run(step.program.module().function(), !plan.target                 ? lowered
                                                     : step.device == Device::ane ? ane
                                                                                  : cpu);
  }
  std::vector<OutputError> errors;
  for (const auto& [name, last] : resultsOf(plan))
    errors.push_back({name, inspection.conclude(last)});
  return errors;
}

}  // namespace milane::runtime
