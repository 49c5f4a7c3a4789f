#include "passes/simplify/simplify.h"

#include <vector>

#include "ir/names.h"

namespace milane::passes {

bool simplify(Function& function) {
  std::vector<Pattern> patterns;
  for (const auto& list :
       {foldingPatterns(), castPatterns(), compressedWeightPatterns(), reshapingPatterns()}) {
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
