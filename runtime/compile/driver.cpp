#include "runtime/compile/driver.h"

#include "ir/clone.h"
#include "passes/input_shapes.h"
#include "runtime/compile/compilation.h"
#include "target/port_layout.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// With no `shapes`, it stays as flexible as it is.
Plan planFor(Compilation& compilation, const Function& function, const InputShapes* shapes) try {
  const auto source = [&] {
    std::unique_ptr<Module> module = clone(compilation.module(), &function);
    if (shapes) passes::fixInputShapes(*module, *shapes);
    return module;
  };
  Attempt attempt = compilation.treat(source);
  if (attempt.accuracy && shapes) attempt.accuracy->shapes = *shapes;
  compilation.accept(attempt);
  compilation.complete(source, attempt);
  return std::move(attempt.plan);
} catch (const Error& error) {
  if (!shapes) throw;
  passes::blameShapes(error, *clone(compilation.module(), &function), *shapes);
}

}  // namespace

Plans compileToSteps(const Program& program, const CompileOptions& options, Sizes sizes,
                     Misses misses) {
  if (options.interleave) target::checkInterleave(*options.interleave);
  Compilation compilation(program, options, misses);
  const Module& module = compilation.module();
  Plans plans{{}, compilation.hasDefault, options.metadata, module.origin.files};
  const auto shapes = passes::shapesToCompile(module, options.shapes);
  for (auto&& [function, sets] : llvm::zip(module.functions, shapes)) {
    if (sizes == Sizes::asDeclared) {
      plans.all.push_back(planFor(compilation, *function, nullptr));
      continue;
    }
    for (const InputShapes& set : sets) plans.all.push_back(planFor(compilation, *function, &set));
  }
  compilation.requireInputsUsed();
  return plans;
}

}  // namespace milane::runtime
