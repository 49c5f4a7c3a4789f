#include "runtime/compile/compilation.h"

#include "ir/clone.h"
#include "ir/flexibility.h"
#include "ir/ports.h"
#include "ir/schema/op_def.h"
#include "ir/verify/verifier.h"
#include "passes/ane/support.h"
#include "passes/input_shapes.h"
#include "passes/precision/precision.h"
#include "runtime/compile/lowering.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// The values of `source` that were fp32, and that a CPU step of `plan` computes in fp16, because
/// only `split` could tell that they are too large for the ANE.
std::set<std::string> strandedValues(const Plan& plan, Compilation::Source source) {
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
  const std::unique_ptr<Module> module = source();
  for (const Operation& op : module->function().body) {
    if (op.resultCount() > 0 && op.result()->dtype() == fp32 &&
        halves.contains(op.result()->name)) {
      stranded.insert(op.result()->name);
    }
  }
  return stranded;
}

}  // namespace

Compilation::Compilation(const Program& program, const CompileOptions& options, Misses misses)
    : options_(options), misses_(misses), isInputUsed_(options.inputs.size()) {
  if (!(options.tolerance > 0)) {
    fail({}, Code::badOption, "the tolerance must be above 0, but is {}", options.tolerance);
  }
  if (options.stepBytes <= 0) {
    fail({}, Code::badOption, "a step must have room for weights, but gets {} bytes",
         options.stepBytes);
  }
  const Module& source = program.module();
  if (source.isVerified && options.keepFp32.empty() && source.functions.size() == 1) {
    source.function(options.function);
    module_ = {std::shared_ptr<void>(), &source};
  } else {
    const Functions functions = Functions::of(source, options.function);
    hasDefault = functions.hasDefault;
    const std::shared_ptr<Module> copy = clone(source, functions.all.front());
    for (const Function* other : llvm::drop_begin(functions.all)) {
      copy->functions.push_back(std::move(clone(source, other)->functions.front()));
    }
    if (!copy->isVerified) verify(*copy);
    passes::pinByName(*copy, options.keepFp32);
    module_ = copy;
  }
  isAlone_ = module_->functions.size() == 1 &&
             (!options.shapes.empty() || Flexibility::of(module_->function()).listed.empty());
  if (!isAlone_) start_.weights = std::make_shared<TensorPool>();
  passes::warnOfUnlistedShapes(*module_, options.shapes, options.onWarning);
}

Attempt Compilation::treat(Source source, bool hasStandIns) {
  if (!options_.measures || !options_.passes.only.empty()) return {};
  const std::unique_ptr<Module> module = source();
  // A flexible function is measured on the shapes of the inputs, or else on its default ones.
  if (options_.inputs.empty()) passes::fixInputShapes(*module, {});
  CompileOptions quiet = options_;
  quiet.interleave.reset();
  quiet.channelsFirstIo = false;
  quiet.passes = {.settings = options_.passes.settings,
                  .disabledPatterns = options_.passes.disabledPatterns};
  quiet.inputs = inputsOf(module->function());
  const auto compileTrial = [&](Attempt& trial) {
    compile(source, quiet, trial, true, hasStandIns);
  };
  return measuredAttempt(*module, quiet, start_, states_, compileTrial).value_or(Attempt());
}

void Compilation::complete(Source source, Attempt& attempt) const {
  const PassOptions& passes = options_.passes;
  const bool isAsTried = !options_.interleave && !options_.channelsFirstIo && !options_.aneOnly &&
                         !passes.verify && !passes.afterEach && !passes.onPattern;
  if (attempt.plan.steps.empty() || !isAsTried) compile(source, options_, attempt, false, false);
  for (const Diagnostic& warning : attempt.warnings) deliver(warning, options_.onWarning);
}

void Compilation::accept(const Attempt& attempt) {
  if (!attempt.accuracy) return;
  if (options_.onAccuracy) options_.onAccuracy(*attempt.accuracy);
  if (attempt.miss && attempt.miss->severity == Severity::error && misses_ == Misses::fail)
    fail(*attempt.miss);
  if (attempt.miss) deliver(*attempt.miss, options_.onWarning);
  const passes::Treatment& treatment = attempt.treatment;
  start_.weightSteps.insert(treatment.newWeightSteps.begin(), treatment.newWeightSteps.end());
  if (!treatment.newWeightSteps.empty()) start_.level = treatment.level;
  for (const auto& [name, state] : attempt.states) states_[name] = state;
}

void Compilation::requireInputsUsed() const {
  const auto unused = std::ranges::find(isInputUsed_, false);
  if (unused == isInputUsed_.end() || !options_.measures || !options_.passes.only.empty()) return;
  fail(module_->location, Code::badInput,
       "set {} of the inputs has names or shapes that no function is compiled for",
       unused - isInputUsed_.begin() + 1);
}

void Compilation::compile(Source source, CompileOptions options, Attempt& attempt, bool isTrial,
                          bool hasStandIns) const {
  options.onWarning = [&](const Diagnostic& warning) { attempt.warnings.push_back(warning); };
  for (bool isFinal = false; !isFinal;) {
    attempt.warnings.clear();
    Lowering lowering(source(), options, attempt.treatment);
    lowering.isTrial = isTrial;
    lowering.hasStandIns = hasStandIns;
    attempt.plan = std::move(lowering).steps();
    const std::size_t known = attempt.treatment.stranded.size();
    attempt.treatment.stranded.merge(strandedValues(attempt.plan, source));
    isFinal = attempt.treatment.stranded.size() == known;
    if (!isFinal) attempt.treatment.profile.clear();
  }
}

std::vector<Tensors> Compilation::inputsOf(const Function& function) {
  const std::vector<Port> ports = inputPorts(function);
  std::vector<Tensors> taken;
  for (std::size_t i = 0; i < options_.inputs.size(); ++i) {
    Tensors inputs = options_.inputs[i];
    bool fits = true;
    std::erase_if(inputs, [&](const auto& input) {
      const auto port = std::ranges::find(ports, input.first, &Port::name);
      if (port != ports.end()) {
        fits &= compatible(port->shape, input.second.shape());
      } else if (isAlone_ && !options_.passes.verify) {
        deliver(
            makeDiagnostic(Severity::warning, function.location, Code::badInput,
                           fmt::format("the model has no input '{}'; it is ignored", input.first)),
            options_.onWarning);
      }
      return port == ports.end();
    });
    if (inputs.empty() && isAlone_ && !ports.empty())
      conformInputs(ports, inputs, function.location);
    if (!isAlone_ && (!fits || inputs.empty())) continue;
    taken.push_back(std::move(inputs));
    isInputUsed_[i] = true;
  }
  return taken;
}

}  // namespace milane::runtime
