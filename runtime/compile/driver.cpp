#include "runtime/compile/driver.h"

#include "ir/clone.h"
#include "ir/ports.h"
#include "milane/package.h"
#include "passes/ane/buffer_ports.h"
#include "passes/ane/partition.h"
#include "passes/ane/state.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "runtime/ane/host.h"
#include "target/port_layout.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// `now` starts with the same ports.
void takeShapes(std::vector<Port>& ports, const std::vector<Port>& now) {
  for (std::size_t i = 0; i < ports.size(); ++i) ports[i].shape = now[i].shape;
}

class Driver {
 public:
  /// Compiles the function `only`, or if that is null every one.
  Driver(const Program& program, const Function* only, const CompileOptions& options, Shapes shapes)
      : options_(options),
        module_(passes::workingCopy(program, only)),
        context_{ane::chipFor(options.target)} {
    if (shapes == Shapes::fixed) passes::fixInputShapes(*module_, options.shapes);
    for (const auto& function : module_->functions) {
      passes::warnOfFlexibleInputs(*function, context_.diagnostics);
      if (options.channelsFirstIo) openPorts(*function);
    }
  }

  Plan steps() && {
    Function& function = module_->function();
    Plan plan = Plan::withInterfaceOf(*module_);
    plan.target = context_.target;
    plan.nextStates = passes::exposeStates(function);
    lower();
    takeShapes(plan.inputs, inputPorts(function));
    takeShapes(plan.outputs, outputPorts(function));
    plan.steps = cut(function);
    context_.diagnostics.flush(options_.onWarning);
    return plan;
  }

  Program whole() && {
    lower();
    if (options_.aneOnly) {
      const std::unique_ptr<Module> copy = clone(*module_);
      for (const auto& function : copy->functions) {
        passes::exposeStates(*function);
        cut(*function);
      }
    }
    passes::finish(*module_);
    context_.diagnostics.flush(options_.onWarning);
    return Program(std::move(module_));
  }

 private:
  void openPorts(const Function& function) {
    for (const Value& input : function.body.params()) {
      if (input.type.isTensor()) context_.openPorts.insert(input.name);
    }
    for (const Operand& output : function.body.outputs()) context_.openPorts.insert(output.param);
  }

  void lower() {
    passes::runPipeline(passes::compilePipeline(), *module_, context_, options_.passes);
  }

  /// With `aneOnly`, makes an error of each op that needs a CPU step.
  std::vector<Step> cut(Function& function) {
    const auto buffer = [&](const Type& t) { return target::bufferType(t, *options_.interleave); };
    std::vector<Step> steps;
    for (auto& [onAne, step, causes] :
         passes::partition(function, module_->version, context_.target)) {
      if (onAne && options_.interleave) passes::useBufferPorts(*step, buffer);
      steps.push_back({onAne ? Device::ane : Device::cpu, Program(std::move(step)), causes});
      if (!options_.aneOnly) continue;
      for (Diagnostic& cause : causes) {
        cause.severity = Severity::error;
        context_.diagnostics.add(std::move(cause));
      }
    }
    return steps;
  }

  const CompileOptions& options_;
  std::unique_ptr<Module> module_;
  passes::PassContext context_;
};

}  // namespace

Plan compileToSteps(const Program& program, const CompileOptions& options, Shapes shapes) {
  if (options.interleave) target::checkInterleave(*options.interleave);
  return Driver(program, &program.module().function(options.function), options, shapes).steps();
}

}  // namespace milane::runtime

milane::Program milane::compileForPackage(const Program& program, const CompileOptions& options) {
  using namespace runtime;
  if (options.interleave) fail({}, Code::badOption, "a package cannot have interleaved ports");
  const auto* only =
      options.function.empty() ? nullptr : &program.module().function(options.function);
  const Shapes shapes = options.shapes.empty() ? Shapes::asDeclared : Shapes::fixed;
  return Driver(program, only, options, shapes).whole();
}
