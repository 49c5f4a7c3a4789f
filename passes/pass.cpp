#include "passes/pass.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "passes/ane/defaults.h"
#include "passes/ane/half_precision.h"
#include "passes/ane/slice_guards.h"
#include "passes/cures/cures.h"
#include "passes/fuse/fuse.h"
#include "passes/layout/layout.h"
#include "passes/layout/products.h"
#include "passes/legalise/legalise.h"
#include "passes/precision/precision.h"
#include "passes/simplify/simplify.h"
#include "passes/speed/speed.h"
#include "passes/split/split.h"

namespace milane::passes {
namespace {

template <bool (*Run)(Function&)>
bool withoutContext(Function& function, PassContext&) {
  return Run(function);
}

struct NamedSetting {
  std::string_view pass, name, meaning;
  int64_t PassSettings::* member;
};

constexpr NamedSetting allSettings[] = {
    {"simplify", "folded-elements",
     "A folded constant may have this many elements, or as many as its operands. In all, folding "
     "may double a program's constants, and add three times this number.",
     &PassSettings::foldedElements},
    {"legalise", "unrolled-steps", "The most steps of a recurrent layer that are written out.",
     &PassSettings::unrolledSteps},
    {"legalise", "unrolled-ops", "The most ops that writing out a function's loops may make.",
     &PassSettings::unrolledOps},
};

/// The place of `name` among `names`. Throws Error if it has none.
std::size_t indexOf(std::string_view what, std::string_view name,
                    const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  Diagnostic error = makeError({}, Code::badOption, "there is no {} '{}'", what, name);
  error.fix = didYouMean(name, names);
  if (error.fix.empty()) error.fix = "`milane opt --list-passes` names them";
  fail(std::move(error));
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
       simplify, simplifyPatterns},
      {"fuse",
       "Makes one op of a spelled-out activation or normalisation, and takes scales, biases and "
       "padding into the layers beside them.",
       fuse, fusePatterns},
      {"transposes",
       "Removes transposes by running the ops between them in another order, or by moving them "
       "into `matmul`'s flags.",
       withoutContext<reduceTransposes>},
      {"precision", "Rewrites what fp16 cannot carry, or pins it to fp32 on the CPU.",
       keepPrecision, precisionPatterns},
      {"economise",
       "Takes slices before the products that feed them, and keeps channels and constants apart.",
       economise, economyPatterns},
      {"legalise",
       "Rewrites ops that the chip cannot run, or that overflow in fp16, into ops that it runs.",
       legalise, legalisePatterns},
      {"cures", "Scales values and refines ops, as far as measuring shows the need.", applyCures},
      {"tiles", "Cuts long attention, and weights that would stall, into pieces.", tile},
      {"defaults", "Writes out each argument left to its default, as Apple's compiler demands.",
       spellOutDefaults},
      {"fp16", "Lowers the ops that the ANE can run to fp16.", lowerToHalf},
      {"products", "Turns products with a constant matrix into 1x1 convolutions on `[N, C, 1, S]`.",
       convertProducts, productPatterns},
      {"layout", "Chooses the order of every tensor's axes for the whole graph, to suit the ANE.",
       layOutForAne, layoutPatterns},
      {"split", "Merges axes, and cuts tensors, kernels and windows, to fit the chip's limits.",
       splitForAne},
      {"slices", "Keeps slices of the last axis from overflowing on h13 and h14.", guardSlices},
  };
  return passes;
}

const Pass& passNamed(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Pass& pass : allPasses()) names.push_back(pass.name);
  return allPasses()[indexOf("pass", name, names)];
}

void takeOptions(const PassOptions& options, PassContext& context) {
  std::vector<std::string_view> names;
  for (const NamedSetting& setting : allSettings) names.push_back(setting.name);
  for (const auto& [name, value] : options.settings) {
    if (value < 0) fail({}, Code::badOption, "'{}' must be 0 or more, but is {}", name, value);
    context.settings.*allSettings[indexOf("setting", name, names)].member = value;
  }
  if (options.disabledPatterns.empty()) return;
  names.clear();
  for (const PassInfo& pass : listPasses()) llvm::append_range(names, pass.patterns);
  for (const std::string& name : options.disabledPatterns) {
    context.disabledPatterns.emplace(names[indexOf("pattern", name, names)]);
  }
}

Pipeline optimizePipeline() {
  static constexpr std::string_view names[] = {"simplify", "fuse", "transposes"};
  return {names, true};
}

Pipeline compilePipeline() {
  // `defaults` comes before `fp16` so that a default epsilon is lowered like a written one.
  // `fuse` cannot follow `products`: it would take `[N, C, 1, S]` back to a 1-D convolution.
  // Nor can `simplify` follow `split`: it would join the pieces again.
  static constexpr std::string_view names[] = {
      "simplify", "fuse",     "precision", "economise", "legalise", "simplify",
      "cures",    "tiles",    "defaults",  "fp16",      "products", "simplify",
      "layout",   "simplify", "split",     "slices",    "defaults"};
  return {names};
}

}  // namespace milane::passes

std::vector<milane::PassInfo> milane::listPasses() {
  using namespace passes;
  std::vector<PassInfo> list;
  for (const Pass& pass : allPasses()) {
    PassInfo& info = list.emplace_back(PassInfo{pass.name, pass.doc});
    for (const auto& [owner, name, meaning, member] : allSettings) {
      if (owner == pass.name) info.settings.push_back({name, meaning, PassSettings().*member});
    }
    std::set<std::string_view> patterns;
    for (const Pattern& each : pass.patterns ? pass.patterns() : Patterns())
      patterns.insert(each.name);
    info.patterns.assign(patterns.begin(), patterns.end());
  }
  return list;
}
