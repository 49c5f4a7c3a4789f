#include "passes/simplify/simplify.h"

#include "ir/names.h"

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
