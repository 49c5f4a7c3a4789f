#include "runtime/compile/driver.h"

#include <deque>

#include "ir/clone.h"
#include "ir/ports.h"
#include "milane/package.h"
#include "passes/ane/buffer_ports.h"
#include "passes/ane/partition.h"
#include "passes/ane/state.h"
#include "passes/ane/support.h"
#include "passes/input_shapes.h"
#include "passes/pass_manager.h"
#include "passes/precision/precision.h"
#include "passes/rules/finding.h"
#include "runtime/ane/host.h"
#include "runtime/compile/measuring.h"
#include "target/port_layout.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// `now` starts with the same ports.
void takeShapes(std::vector<Port>& ports, const std::vector<Port>& now) {
  for (std::size_t i = 0; i < ports.size(); ++i) ports[i].shape = now[i].shape;
}

using Treatments = std::map<std::string, passes::Treatment*>;

std::unique_ptr<Module> sourceOf(const Program& program, const Function* only,
                                 const CompileOptions& options, Sizes shapes) {
  std::unique_ptr<Module> module = passes::workingCopy(program, only);
  if (shapes == Sizes::fixed) passes::fixInputShapes(*module, options.shapes);
  return module;
}

/// One run of the passes.
class Driver {
 public:
  /// It refuses no CPU step.
  bool isTrial = false;

  Driver(std::unique_ptr<Module> source, const CompileOptions& options, Treatments treatments)
      : options_(options), module_(std::move(source)), context_{ane::chipFor(options.target)} {
    context_.avoidsCpu = options.aneOnly;
    context_.treatments = std::move(treatments);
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
    for (const Step& step : plan.steps) {
      if (step.device != Device::ane) continue;
      for (Finding& finding :
           passes::rules::findingsOfStep(step.program.module(), context_.target)) {
        finding.diagnostic.severity = Severity::warning;
        context_.diagnostics.add(std::move(finding.diagnostic));
      }
    }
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
      if (!options_.aneOnly || isTrial) continue;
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

/// The values of `source` that were fp32, and that a CPU step of `plan` computes in fp16, because
/// only `split` could tell that they are too large for the ANE.
std::set<std::string> strandedValues(const Plan& plan, const Function& source) {
  std::set<std::string> halves, stranded;
  for (const Step& step : plan.steps) {
    if (step.device != Device::cpu) continue;
    for (const Operation& op : step.program.module().function().body) {
      const bool computes = op.def() && !op.def()->movesElements && !op.is(Op::cast) &&
                            !passes::isStoredConstant(&op);
      if (computes && op.resultCount() > 0 && op.result()->dtype() == fp16 &&
          !passes::fitsAne(op, *plan.target)) {
        halves.insert(op.result()->name);
      }
    }
  }
  if (halves.empty()) return stranded;
  for (const Operation& op : source.body) {
    if (op.resultCount() > 0 && op.result()->dtype() == fp32 &&
        halves.contains(op.result()->name)) {
      stranded.insert(op.result()->name);
    }
  }
  return stranded;
}

/// Compiles the functions of a program, each with the treatment that it turns out to need.
class Compilation {
 public:
  /// Of the function `only`, or if that is null of every one.
  Compilation(const Program& program, const Function* only, const CompileOptions& options,
              Sizes shapes)
      : program_(program), only_(only), options_(options), shapes_(shapes) {
    if (!(options.tolerance > 0)) {
      fail({}, Code::badOption, "the tolerance must be above 0, but is {}", options.tolerance);
    }
    passes::warnOfUnlistedShapes(program.module(), options.shapes, options.onWarning);
  }

  Plan steps(Misses misses) {
    Attempt& attempt = treat(*only_, misses);
    const PassOptions& passes = options_.passes;
    const bool isAsTried = !options_.interleave && !options_.channelsFirstIo && !options_.aneOnly &&
                           !passes.verify && !passes.afterEach && !passes.onPattern;
    if (attempt.plan.steps.empty() || !isAsTried) compile(*only_, options_, attempt, false);
    for (const Diagnostic& warning : attempt.warnings) deliver(warning, options_.onWarning);
    return std::move(attempt.plan);
  }

  Program whole() {
    Treatments treatments;
    for (const auto& function : program_.module().functions) {
      if (!only_ || function.get() == only_)
        treatments[function->name] = &treat(*function, Misses::fail).treatment;
    }
    return Driver(pinned(), options_, std::move(treatments)).whole();
  }

 private:
  /// The functions to compile, or one of them.
  std::unique_ptr<Module> pinned(const Function* function = nullptr) const {
    std::unique_ptr<Module> module = sourceOf(program_, only_, options_, shapes_);
    passes::pinByName(*module, options_.keepFp32);
    std::erase_if(module->functions,
                  [&](const auto& other) { return function && other->name != function->name; });
    return module;
  }

  void compile(const Function& function, CompileOptions options, Attempt& attempt,
               bool isTrial) const {
    options.onWarning = [&](const Diagnostic& warning) { attempt.warnings.push_back(warning); };
    for (bool isFinal = false; !isFinal;) {
      attempt.warnings.clear();
      Driver driver(pinned(&function), options, {{function.name, &attempt.treatment}});
      driver.isTrial = isTrial;
      attempt.plan = std::move(driver).steps();
      const std::size_t known = attempt.treatment.stranded.size();
      attempt.treatment.stranded.merge(strandedValues(attempt.plan, function));
      isFinal = attempt.treatment.stranded.size() == known;
      if (!isFinal) attempt.treatment.profile.clear();
    }
  }

  /// The attempt has no plan if nothing was measured.
  Attempt& treat(const Function& function, Misses misses) {
    Attempt& attempt = attempts_.emplace_back();
    if (!options_.measures || !options_.passes.only.empty()) return attempt;
    const std::unique_ptr<Module> source = pinned(&function);
    // A flexible function is measured on the shapes of the inputs, or else on its default ones.
    if (shapes_ == Sizes::asDeclared && options_.inputs.empty())
      passes::fixInputShapes(*source, {});
    CompileOptions quiet = options_;
    quiet.interleave.reset();
    quiet.channelsFirstIo = false;
    quiet.passes = {.settings = options_.passes.settings,
                    .disabledPatterns = options_.passes.disabledPatterns};
    quiet.inputs = inputsOf(source->function());
    const auto compileTrial = [&](Attempt& trial) { compile(function, quiet, trial, true); };
    if (auto measured = measuredAttempt(*source, quiet, compileTrial))
      attempt = *std::move(measured);
    if (attempt.miss && attempt.miss->severity == Severity::error && misses == Misses::fail)
      fail(*attempt.miss);
    if (attempt.miss) deliver(*attempt.miss, options_.onWarning);
    return attempt;
  }

  /// The given inputs, less the arrays that are not the function's. Among several functions, a set
  /// that does not fit one is taken to be for another.
  std::vector<Tensors> inputsOf(const Function& function) const {
    const std::vector<Port> ports = inputPorts(function);
    const bool isAlone = only_ || program_.module().functions.size() == 1;
    std::vector<Tensors> taken;
    for (Tensors inputs : options_.inputs) {
      bool fits = true;
      std::erase_if(inputs, [&](const auto& input) {
        const auto port = std::ranges::find(ports, input.first, &Port::name);
        if (port != ports.end()) {
          fits &= compatible(port->shape, input.second.shape());
        } else if (isAlone && !options_.passes.verify) {
          deliver(makeDiagnostic(
                      Severity::warning, function.location, Code::badInput,
                      fmt::format("the model has no input '{}'; it is ignored", input.first)),
                  options_.onWarning);
        }
        return port == ports.end();
      });
      if (inputs.empty() && isAlone && !ports.empty())
        conformInputs(ports, inputs, function.location);
      if (isAlone || (fits && !inputs.empty())) taken.push_back(std::move(inputs));
    }
    return taken;
  }

  const Program& program_;
  const Function* only_;
  const CompileOptions& options_;
  Sizes shapes_;
  std::deque<Attempt> attempts_;
};

}  // namespace

Plan compileToSteps(const Program& program, const CompileOptions& options, Sizes shapes,
                    Misses misses) try {
  if (options.interleave) target::checkInterleave(*options.interleave);
  return Compilation(program, &program.module().function(options.function), options, shapes)
      .steps(misses);
} catch (const Error& error) {
  if (shapes == Sizes::asDeclared) throw;
  passes::blameShapes(error, program.module(), options.shapes);
}

}  // namespace milane::runtime

milane::Program milane::compileForPackage(const Program& program,
                                          const CompileOptions& options) try {
  using namespace runtime;
  if (options.channelsFirstIo && program.module().origin.isPipeline && options.function.empty()) {
    fail({}, Code::badOption, "the stages of a pipeline must keep the shapes of their ports");
  }
  if (options.interleave) fail({}, Code::badOption, "a package cannot have interleaved ports");
  const auto* only =
      options.function.empty() ? nullptr : &program.module().function(options.function);
  const Sizes shapes = options.shapes.empty() ? Sizes::asDeclared : Sizes::fixed;
  return Compilation(program, only, options, shapes).whole();
} catch (const Error& error) {
  if (options.shapes.empty()) throw;
  passes::blameShapes(error, program.module(), options.shapes);
}
