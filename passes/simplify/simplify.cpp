#include "passes/simplify/simplify.h"

#include <vector>

#include "ir/names.h"

namespace milane::passes {

void simplify(Function& function, PassContext&) {
  std::vector<Pattern> patterns;
  for (const auto& list : {foldingPatterns(), castPatterns(), reshapingPatterns()}) {
    patterns.insert(patterns.end(), list.begin(), list.end());
  }
  do {
    applyPatterns(function, patterns);
  } while (mergeCommonOps(function));
}

void removeDeadCode(Function& function, PassContext&) { applyPatterns(function, {}); }

void mergeDuplicates(Function& function, PassContext&) { mergeCommonOps(function); }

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
