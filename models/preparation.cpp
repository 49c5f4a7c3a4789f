#include "models/preparation.h"

namespace milane::models {

Program prepare(const Program& source, Checkpoint* checkpoint,
                std::optional<CompressOptions> compressing, CompileOptions& options) {
  if (compressing) {
    compressing->target = options.target;
    compressing->inputs = options.inputs;
    compressing->tolerance = options.tolerance;
    compressing->measures = options.measures;
    compressing->shapes = options.shapes;
    compressing->function = options.function;
    compressing->keepFp32 = options.keepFp32;
    compressing->passes.disabledPatterns = options.passes.disabledPatterns;
    compressing->onProgress = options.onProgress;
    compressing->onWarning = options.onWarning;
  }
  if (!checkpoint) return compressing ? compress(source, *compressing) : source;
  if (compressing) checkpoint->compress(*compressing);
  options = checkpoint->prepare(options);
  return checkpoint->program();
}

}  // namespace milane::models
