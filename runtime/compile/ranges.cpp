#include "milane/ranges.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "ir/ports.h"
#include "passes/analysis/ranges/extent.h"
#include "passes/analysis/ranges/judge.h"
#include "runtime/compile/driver.h"
#include "runtime/compile/trial.h"
#include "runtime/model_impl.h"

namespace milane {
namespace {

using passes::faultTolerance;
using passes::Inspection;
using namespace runtime;

/// Every fault that reaches an output is a warning.
Ranges rangesOf(const Inspection& inspection) {
  Ranges ranges{.warnings = {}, .values = {}, .doubts = inspection.doubts};
  for (const Inspection::Fault& fault : inspection.faults) {
    (fault.reachesOutput ? ranges.warnings : ranges.harmless).push_back(fault.diagnostic);
  }
  for (const auto& [value, reach] : inspection.reaches) {
    const ir::Operation* op = value->producer();
    const Location& place = op ? value->location.orElse(op->location) : value->location;
    ranges.values.push_back({value->name, place.position().line, reach.largest, reach.ceiling});
  }
  std::ranges::stable_sort(ranges.values, std::greater(),
                           [](const ValueRange& range) { return range.largest / range.ceiling; });
  return ranges;
}

/// Leaves in `ranges.warnings` only what is among `left`, the faults of the compiled model.
void setApartCured(Ranges& ranges, std::vector<Diagnostic> left) {
  const auto lineOf = [](const Diagnostic& fault) { return fault.position.line; };
  for (Diagnostic& fault : std::exchange(ranges.warnings, {})) {
    const bool stays = fault.position.line > 0 && std::erase_if(left, [&](const Diagnostic& other) {
                                                    return lineOf(other) == lineOf(fault);
                                                  }) > 0;
    (stays ? ranges.warnings : ranges.cured).push_back(std::move(fault));
  }
  llvm::append_range(ranges.warnings, left);
}

}  // namespace

Ranges measureRanges(const Program& program, const Tensors& inputs, const RangeOptions& options) {
  const Plan source = Plan::asWritten(program, program.module().function(options.function));
  const Tensors conformed = ir::conformInputs(source.inputs, inputs, source.location);
  Inspection written(options.target, conformed, faultTolerance);
  const std::vector<OutputError> errors = inspect(source, written);
  Ranges ranges = rangesOf(written);
  ranges.asWritten = errors;

  CompileOptions compiling{
      .target = options.target, .onWarning = ignoreWarning, .inputs = {conformed}};
  for (const Port& port : source.inputs) {
    if (!ir::isStatic(port.shape)) compiling.shapes[port.name] = conformed.at(port.name).shape();
  }
  const Plan plan =
      compileToSteps(source.steps.front().program, compiling, Sizes::fixed, Misses::pass)
          .all.front();
  Inspection compiled(options.target, conformed, faultTolerance);
  ranges.compiled = inspect(plan, compiled);
  const ir::Function& function = source.steps[0].program.module().function();
  const Tensors expected = referenceOf(function, conformed);
  ranges.compiled = errorsOf(expected, simulate(plan, conformed));
  const bool isWrong = llvm::any_of(ranges.compiled, [&](const OutputError& output) {
    return output.error > (ir::isFloat(expected.at(output.name).dtype()) ? faultTolerance : 0) ||
           passes::extentOf(expected.at(output.name)).hasNan;
  });
  setApartCured(ranges, isWrong ? rangesOf(compiled).warnings : std::vector<Diagnostic>());
  return ranges;
}

Ranges measureRanges(const Model& compiled, const Tensors& inputs, std::optional<Chip> target) {
  const Plans& plans = ModelAccess::plansOf(compiled);
  const Plan& plan =
      plans.all[plans.findFor(plans.find(ModelAccess::planOf(compiled).function), inputs)];
  const Chip chip = target.value_or(plan.target.value_or(Chip::m1));
  if (!plan.target) return measureRanges(plan.steps[0].program, inputs, {.target = chip});
  Inspection inspection(chip, ir::conformInputs(plan.inputs, inputs, plan.location),
                        faultTolerance);
  const std::vector<OutputError> errors = inspect(plan, inspection);
  Ranges ranges = rangesOf(inspection);
  ranges.compiled = errors;
  return ranges;
}

}  // namespace milane
