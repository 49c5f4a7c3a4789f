#include "milane/package.h"

#include "codegen/package/opsets.h"
#include "codegen/package/writer.h"
#include "ir/clone.h"
#include "passes/ane/defaults.h"
#include "passes/flexible/stand_ins.h"
#include "passes/input_shapes.h"
#include "passes/opset_raising.h"
#include "passes/pass_manager.h"
#include "passes/simplify/simplify.h"
#include "runtime/compile/compilation.h"
#include "runtime/compile/lowering.h"

namespace milane {
namespace {

using namespace ir;
using namespace runtime;

/// Those of the first inputs that have every flexible one. Else the largest among the stand-ins and
/// what the function lists, since sums grow with their length.
Shapes shapesToMeasure(const passes::StandIns& standIns, const Function& function,
                       const CompileOptions& options) {
  Shapes shapes = standIns.shapes(0);
  Flexibility flexibility = Flexibility::of(function);
  flexibility.listed.push_back(flexibility.defaults);
  for (const Shapes& listed : flexibility.listed) {
    const auto isAsLarge = [&](const auto& flexible) {
      return listed.contains(flexible.first) &&
             elementCount(listed.at(flexible.first)) >= elementCount(flexible.second);
    };
    if (!llvm::all_of(shapes, isAsLarge)) continue;
    for (auto& [name, shape] : shapes) shape = listed.at(name);
  }
  for (const Tensors& inputs : options.inputs) {
    const auto isGiven = [&](const auto& flexible) {
      const auto given = inputs.find(flexible.first);
      return given != inputs.end() && given->second.shape().size() == flexible.second.size();
    };
    if (!llvm::all_of(shapes, isGiven)) continue;
    for (auto& [name, shape] : shapes) shape = inputs.at(name).shape();
    break;
  }
  return shapes;
}

/// A flexible function in the ANE's layout. Null if its form would depend on its sizes.
std::unique_ptr<Module> lowerFlexible(Compilation& compilation, const Module& source,
                                      CompileOptions options) {
  const std::optional<passes::StandIns> standIns = passes::StandIns::of(source);
  if (!standIns) return nullptr;
  Attempt attempt;
  std::unique_ptr<Module> lowered[2];
  std::vector<Diagnostic> warnings;
  const WarningHandler onWarning = options.onWarning;
  try {
    const Shapes measured = shapesToMeasure(*standIns, source.function(), options);
    attempt = compilation.treat([&] { return standIns->sized(measured); }, true);
    options.onWarning = [&](const Diagnostic& warning) { warnings.push_back(warning); };
    for (const int which : {1, 0}) {
      warnings.clear();
      passes::Treatment treatment = attempt.treatment;
      Lowering lowering(standIns->sized(standIns->shapes(which)), options, treatment);
      lowering.hasStandIns = true;
      lowered[which] = std::move(lowering).whole();
    }
    Function& function = lowered[0]->function();
    if (!passes::generalise(function, lowered[1]->function(), standIns->symbols())) return nullptr;
    passes::mergeCommonOps(function);
    passes::finish(*lowered[0]);
    // A pass that cut a flexible axis, as for a `cumsum`, made a form that suits only some sizes.
    if (!passes::StandIns::of(*lowered[0])) return nullptr;
  } catch (const Error&) {
    return nullptr;  // If the fault is the source's own, it shows again.
  }
  compilation.accept(attempt);
  for (const Diagnostic& warning : warnings) deliver(warning, onWarning);
  return std::move(lowered[0]);
}

std::unique_ptr<Module> lower(Compilation& compilation, const Function& function,
                              const CompileOptions& options, const InputShapes& shapes) try {
  const auto source = [&] {
    std::unique_ptr<Module> module = clone(compilation.module(), &function);
    if (!options.shapes.empty()) passes::fixInputShapes(*module, shapes);
    return module;
  };
  if (auto flexible = lowerFlexible(compilation, *source(), options)) return flexible;
  Attempt attempt = compilation.treat(source);
  compilation.accept(attempt);
  return Lowering(source(), options, attempt.treatment).whole();
} catch (const Error& error) {
  if (options.shapes.empty()) throw;
  passes::blameShapes(error, *clone(compilation.module(), &function), shapes);
}

void raiseForPackage(Function& function, const codegen::PackageOpset& needed) try {
  // A package cannot say an op's own opset, and need not if it is the function's.
  function.body.walk([&](Operation& op) {
    if (op.opset == function.opset) op.opset.reset();
  });
  passes::raiseOpset(function, needed.opset);
} catch (const Error& error) {
  Diagnostic problem = error.diagnostics().front();
  problem.message += fmt::format("; as a package the model needs {}, because {}",
                                 nameOf(needed.opset), needed.cause);
  fail(std::move(problem));
}

}  // namespace

Program compileForPackage(const Program& program, const CompileOptions& options) {
  if (options.interleave) fail({}, Code::badOption, "a package cannot have interleaved ports");
  const bool keepsStages = program.module().origin.isPipeline && options.function.empty();
  if (keepsStages && options.channelsFirstIo) {
    fail({}, Code::badOption, "the stages of a pipeline must keep the shapes of their ports");
  }
  // A copy has a pipeline's stages, and not their join.
  const Program apart = keepsStages ? Program(clone(program.module())) : program;
  Compilation compilation(apart, options, Misses::fail);
  const Module& module = compilation.module();
  const auto shapes = passes::shapesToCompile(module, options.shapes);
  std::unique_ptr<Module> whole;
  for (auto&& [function, sets] : llvm::zip(module.functions, shapes)) {
    std::unique_ptr<Module> one = lower(compilation, *function, options, sets.front());
    if (whole) {
      whole->functions.push_back(std::move(one->functions.front()));
    } else {
      whole = std::move(one);
    }
  }
  passes::finish(*whole);
  return Program(std::move(whole));
}

void savePackage(const Program& program, const std::filesystem::path& folder) {
  const std::unique_ptr<Module> module = passes::workingCopy(program);
  const std::vector<codegen::PackageOpset> opsets = codegen::opsetsForPackage(*module);
  for (auto&& [function, needed] : llvm::zip(module->functions, opsets)) {
    raiseForPackage(*function, needed);
    passes::spellOutAllDefaults(*function);
  }
  passes::finish(*module);
  codegen::writePackage(*module, folder);
}

}  // namespace milane
