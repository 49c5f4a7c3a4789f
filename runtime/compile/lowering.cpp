#include "runtime/compile/lowering.h"

#include "ir/build_info.h"
#include "ir/clone.h"
#include "ir/ports.h"
#include "passes/ane/buffer_ports.h"
#include "passes/ane/partition.h"
#include "passes/ane/state.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "passes/rules/finding.h"
#include "runtime/ane/host.h"
#include "target/port_layout.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// `now` starts with the same ports.
void takeShapes(std::vector<Port>& ports, const std::vector<Port>& now) {
  for (std::size_t i = 0; i < ports.size(); ++i) ports[i].shape = now[i].shape;
}

}  // namespace

Lowering::Lowering(std::unique_ptr<Module> source, const CompileOptions& options,
                   passes::Treatment& treatment)
    : options_(options), module_(std::move(source)), context_{ane::chipFor(options.target)} {
  const Function& function = module_->function();
  context_.avoidsCpu = options.aneOnly;
  context_.treatment = &treatment;
  passes::warnOfFlexibleInputs(function, context_.diagnostics);
  if (!options.channelsFirstIo) return;
  for (const Value& input : function.body.params()) {
    if (input.type.isTensor()) context_.openPorts.insert(input.name);
  }
  for (const Operand& output : function.body.outputs()) context_.openPorts.insert(output.param);
}

Plan Lowering::steps() && {
  Function& function = module_->function();
  Plan plan = Plan::withInterfaceOf(function);
  plan.target = context_.target;
  plan.nextStates = passes::exposeStates(function);
  lower();
  takeShapes(plan.inputs, inputPorts(function));
  takeShapes(plan.outputs, outputPorts(function));
  plan.steps = cut(function);
  for (const Step& step : plan.steps) {
    if (step.device != Device::ane) continue;
    for (Finding& finding : passes::rules::findingsOfStep(step.program.module(), context_.target)) {
      finding.diagnostic.severity = Severity::warning;
      context_.diagnostics.add(std::move(finding.diagnostic));
    }
  }
  context_.diagnostics.flush(options_.onWarning);
  return plan;
}

std::unique_ptr<Module> Lowering::whole() && {
  lower();
  if (options_.aneOnly) {
    const std::unique_ptr<Module> copy = clone(*module_);
    passes::exposeStates(copy->function());
    cut(copy->function());
  }
  context_.diagnostics.flush(options_.onWarning);
  return std::move(module_);
}

void Lowering::lower() {
  std::vector names(passes::compilePipeline().passes.begin(),
                    passes::compilePipeline().passes.end());
  if (hasStandIns) {
    std::erase(names, "tiles");
    context_.disabledPatterns.insert("fold-known-sizes");
    context_.openPorts.clear();
  }
  passes::runPipeline({names}, *module_, context_, options_.passes);
}

/// With `aneOnly`, makes an error of each op that needs a CPU step.
std::vector<Step> Lowering::cut(Function& function) {
  const auto buffer = [&](const Type& t) { return target::bufferType(t, *options_.interleave); };
  std::vector<Step> steps;
  for (auto& [onAne, step, causes] :
       passes::partition(function, module_->version, context_.target, options_.stepBytes)) {
    if (onAne && options_.interleave) passes::useBufferPorts(*step, buffer);
    if (!onAne && integersOf(*module_) == Integers::exact) demandExactIntegers(*step);
    steps.push_back({onAne ? Device::ane : Device::cpu, Program(std::move(step)), causes});
    if (!options_.aneOnly || isTrial) continue;
    for (Diagnostic& cause : causes) {
      cause.severity = Severity::error;
      context_.diagnostics.add(std::move(cause));
    }
  }
  return steps;
}

}  // namespace milane::runtime
