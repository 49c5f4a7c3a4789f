#include "passes/cpu_form.h"

#include "ir/clone.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite/match.h"
#include "passes/simplify/simplify.h"

namespace milane::passes {

std::unique_ptr<Module> withChainsJoined(const Module& module) {
  constexpr int longChain = 16;
  int links = 0;
  module.function().body.walk([&](const Operation& op) {
    const auto continues = [&](const Operand& use) { return soleProducer(use.value(), op.kind()); };
    links += op.isAmong({Op::concat, Op::slice_update}) && llvm::any_of(op.operands(), continues);
  });
  if (links < longChain) return nullptr;
  std::unique_ptr<Module> copy = clone(module);
  applyPatterns(copy->function(), joined({joinPatterns(), updatePatterns()}), {});
  return copy;
}

std::unique_ptr<Module> cpuForm(const Module& module) {
  std::unique_ptr<Module> copy = withChainsJoined(module);
  if (!module.origin.isOnnx) return copy;
  if (!copy) copy = clone(module);
  PassContext context{.mayCopyWeights = false};
  fuse(copy->function(), context);
  return copy;
}

}  // namespace milane::passes
