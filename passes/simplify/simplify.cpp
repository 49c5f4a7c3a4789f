#include "passes/simplify/simplify.h"

#include <vector>

#include "ir/names.h"

namespace milane::passes {

bool simplify(Function& function) {
  std::vector<Pattern> patterns;
  // A fill must become a scalar before folding writes it out.
  for (const auto& list : {elementwisePatterns(), foldingPatterns(), sizePatterns(), noOpPatterns(),
                           castPatterns(), compressedWeightPatterns(), reshapingPatterns(),
                           slicePatterns(), joinPatterns(), padPatterns(), controlFlowPatterns()}) {
    patterns.insert(patterns.end(), list.begin(), list.end());
  }
  bool hasChanged = applyPatterns(function, patterns);
  while (mergeCommonOps(function)) {
    applyPatterns(function, patterns);
    hasChanged = true;
  }
  return hasChanged;
}

void inlineSmallConstants(Function& function) {
  function.body.walk([](Operation& op) {
    if (!op.is("const") || !op.result()->constant() || deservesStatement(*op.result())) return;
    Literal literal = Literal::of(*op.result()->constant());
    literal.location = op.location;
    op.attributes = {{"val", std::move(literal)}};
    op.result()->name.clear();
    op.isInline = true;
  });
}

}  // namespace milane::passes
