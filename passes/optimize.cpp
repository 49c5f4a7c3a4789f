#include "milane/optimize.h"

#include "passes/input_shapes.h"
#include "passes/pass_manager.h"

namespace milane {

using namespace passes;

Program optimize(const Program& program, const OptimizeOptions& options) try {
  std::unique_ptr<Module> module = workingCopy(program);
  const bool fixesShapes = !options.shapes.empty();
  if (fixesShapes) fixInputShapes(*module, options.shapes);
  warnOfUnlistedShapes(program.module(), options.shapes, options.onWarning);
  Types declared;
  for (const auto& function : module->functions) {
    for (const Operand& output : function->body.outputs()) declared.push_back(output.value()->type);
  }

  PassContext context;
  runPipeline(optimizePipeline(), *module, context, options.passes);

  // A rewrite may know more about a size than the interface says, or less. Callers see no change.
  auto type = declared.begin();
  for (const auto& function : module->functions) {
    for (const Operand& output : function->body.outputs()) {
      if (output.value()->producer() && !fixesShapes) output.value()->type = *type;
      ++type;
    }
  }
  finish(*module);
  context.diagnostics.flush(options.onWarning);
  return Program(std::move(module));
} catch (const Error& error) {
  if (options.shapes.empty()) throw;
  blameShapes(error, program.module(), options.shapes);
}

}  // namespace milane
