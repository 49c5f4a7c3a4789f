#include "milane/optimize.h"

#include "passes/pass.h"

namespace milane {

using namespace passes;

Program optimize(const Program& program, const OptimizeOptions& options) {
  std::unique_ptr<Module> module = workingCopy(program);
  PassContext context;
  for (const auto& function : module->functions) {
    Types declared;
    for (const Operand& output : function->body.outputs()) declared.push_back(output.value()->type);
    runPipeline(optimizePipeline(), *function, context);
    // A rewrite may know more about a size than the interface says, or less. Callers see no change.
    auto type = declared.begin();
    for (const Operand& output : function->body.outputs()) {
      if (output.value()->producer()) output.value()->type = *type;
      ++type;
    }
  }
  finish(*module);
  context.diagnostics.flush(options.onWarning);
  return Program(std::move(module));
}

}  // namespace milane
