#include "passes/simplify/simplify.h"

#include "ir/clone.h"
#include "ir/names.h"
#include "passes/rewrite/match.h"

namespace milane::passes {

Patterns simplifyPatterns() {
  // A fill must become a scalar before folding writes it out.
  return joined({elementwisePatterns(), foldingPatterns(), sizePatterns(), noOpPatterns(),
                 castPatterns(), compressedWeightPatterns(), reshapingPatterns(), slicePatterns(),
                 joinPatterns(), updatePatterns(), padPatterns(), controlFlowPatterns()});
}

bool simplify(Function& function, PassContext& context) {
  const Patterns patterns = simplifyPatterns();
  bool hasChanged = applyPatterns(function, patterns, context);
  while (mergeCommonOps(function)) {
    hasChanged = true;
    // One round of merging leaves nothing equal, so only a rewrite can call for another.
    if (!applyPatterns(function, patterns, context)) break;
  }
  return hasChanged;
}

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

void inlineSmallConstants(Function& function) {
  function.body.walk([](Operation& op) {
    if (!op.is(Op::const_) || !op.result()->constant() || deservesStatement(*op.result())) return;
    Literal literal = Literal::of(*op.result()->constant());
    literal.location = op.location;
    op.attributes = {{"val", std::move(literal)}};
    op.result()->name.clear();
    op.isInline = true;
  });
}

}  // namespace milane::passes
