#include "passes/pass.h"

#include <algorithm>

#include "ir/clone.h"
#include "ir/names.h"
#include "ir/verifier.h"
#include "ir/weight_placement.h"
#include "passes/ane/defaults.h"
#include "passes/ane/half_precision.h"
#include "passes/fuse/fuse.h"
#include "passes/layout/products.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {

std::span<const Pass> allPasses() {
  static constexpr Pass passes[] = {
      {"dead-code", "Removes ops whose results nothing uses.",
       [](Function& function, PassContext&) { applyPatterns(function, {}); }},
      {"merge", "Merges equal constants, and equal ops on equal values.",
       [](Function& function, PassContext&) { mergeCommonOps(function); }},
      {"simplify",
       "Folds constants and shortens chains of casts, reshapes and transposes, along with "
       "`dead-code` and `merge`.",
       [](Function& function, PassContext&) { simplify(function); }},
      {"fuse",
       "Makes one op of a spelled-out activation or normalisation, and takes scales, biases and "
       "padding into the layers beside them.",
       [](Function& function, PassContext&) { fuse(function); }},
      {"defaults", "Writes out each argument left to its default, as Apple's compiler demands.",
       spellOutDefaults},
      {"fp16", "Lowers the ops that the ANE can run to fp16.", lowerToHalf},
      {"products", "Turns products with a constant matrix into 1x1 convolutions on `[N, C, 1, S]`.",
       convertProducts},
  };
  return passes;
}

const Pass* findPass(std::string_view name) {
  const auto found = std::ranges::find(allPasses(), name, &Pass::name);
  return found == allPasses().end() ? nullptr : &*found;
}

Pipeline optimizePipeline() {
  static constexpr std::string_view names[] = {"simplify", "fuse", "simplify"};
  return names;
}

Pipeline compilePipeline() {
  // `defaults` comes before `fp16` so that a default epsilon is lowered like a written one.
  static constexpr std::string_view names[] = {"simplify", "defaults", "fp16",
                                               "products", "simplify", "defaults"};
  return names;
}

std::unique_ptr<Module> workingCopy(const Program& program, const Function* only) {
  std::unique_ptr<Module> module = clone(program.module(), only);
  if (!module->isVerified) verify(*module);
  return module;
}

void runPipeline(Pipeline pipeline, Function& function, PassContext& context) {
  for (std::string_view name : pipeline) findPass(name)->run(function, context);
}

void finish(Module& module) {
  for (const auto& function : module.functions) {
    inlineSmallConstants(*function);
    settleNames(*function);
  }
  placeWeights(module);
  // Folding can bring out a bad size or index that would otherwise have failed only the run.
  verify(module);
}

}  // namespace milane::passes
