#include "passes/pass.h"

#include <algorithm>

#include "passes/ane/defaults.h"
#include "passes/ane/half_precision.h"
#include "passes/fuse/fuse.h"
#include "passes/layout/layout.h"
#include "passes/layout/products.h"
#include "passes/legalise/legalise.h"
#include "passes/pass_list.h"
#include "passes/simplify/simplify.h"
#include "passes/split/split.h"

namespace milane::passes {
namespace {

template <bool (*Run)(Function&)>
bool withoutContext(Function& function, PassContext&) {
  return Run(function);
}

}  // namespace

std::span<const Pass> allPasses() {
  static constexpr Pass passes[] = {
      {"dead-code", "Removes ops whose results nothing uses.", withoutContext<removeDeadCode>},
      {"merge", "Merges equal constants, and equal ops on equal values.",
       withoutContext<mergeCommonOps>},
      {"simplify",
       "Folds constants, drops ops that do nothing, and shortens chains of casts, reshapes, "
       "transposes, slices and concats, along with `dead-code` and `merge`.",
       withoutContext<simplify>},
      {"fuse",
       "Makes one op of a spelled-out activation or normalisation, and takes scales, biases and "
       "padding into the layers beside them.",
       withoutContext<fuse>},
      {"transposes",
       "Removes transposes by running the ops between them in another order, or by moving them "
       "into `matmul`'s flags.",
       withoutContext<reduceTransposes>},
      {"legalise",
       "Rewrites ops that the chip cannot run, or that overflow in fp16, into ops that it runs.",
       legalise},
      {"defaults", "Writes out each argument left to its default, as Apple's compiler demands.",
       spellOutDefaults},
      {"fp16", "Lowers the ops that the ANE can run to fp16.", lowerToHalf},
      {"products", "Turns products with a constant matrix into 1x1 convolutions on `[N, C, 1, S]`.",
       withoutContext<convertProducts>},
      {"layout", "Chooses the order of every tensor's axes for the whole graph, to suit the ANE.",
       layOutForAne},
      {"split", "Merges axes, and cuts tensors, kernels and windows, to fit the chip's limits.",
       splitForAne},
  };
  return passes;
}

const Pass& passNamed(std::string_view name) {
  const auto found = std::ranges::find(allPasses(), name, &Pass::name);
  if (found != allPasses().end()) return *found;
  std::vector<std::string_view> names;
  for (const Pass& pass : allPasses()) names.push_back(pass.name);
  Diagnostic error =
      makeError({}, Code::badOption, "there is no pass '{}'; expected {}", name, listOf(names));
  error.fix = didYouMean(name, names);
  fail(std::move(error));
}

Pipeline optimizePipeline() {
  static constexpr std::string_view names[] = {"simplify", "fuse", "transposes"};
  return {names, true};
}

Pipeline compilePipeline() {
  // `defaults` comes before `fp16` so that a default epsilon is lowered like a written one.
  // `fuse` cannot follow `products`: it would take `[N, C, 1, S]` back to a 1-D convolution.
  // Nor can `simplify` follow `split`: it would join the pieces again.
  static constexpr std::string_view names[] = {"simplify", "fuse",     "legalise", "simplify",
                                               "defaults", "fp16",     "products", "simplify",
                                               "layout",   "simplify", "split",    "defaults"};
  return {names};
}

}  // namespace milane::passes

std::vector<milane::tools::PassInfo> milane::tools::listPasses() {
  std::vector<PassInfo> list;
  for (const passes::Pass& pass : passes::allPasses()) list.push_back({pass.name, pass.doc});
  return list;
}
