#include "passes/fuse/fuse.h"

namespace milane::passes {
namespace {

Patterns recognising() {
  return joined(
      {meanPatterns(), geluPatterns(), rectifierPatterns(), normPatterns(), embeddingPatterns()});
}

Patterns absorbing() {
  return joined(
      {affinePatterns(), convolutionPatterns(), reflectionPatterns(), pixelShufflePatterns()});
}

}  // namespace

Patterns fusePatterns() { return joined({recognising(), absorbing()}); }

bool fuse(Function& function, PassContext& context) {
  // Whole functions come first, or a `batch_norm` could be made of two of their steps.
  const bool hasRecognised = applyPatterns(function, recognising(), context);
  return applyPatterns(function, absorbing(), context) || hasRecognised;
}

}  // namespace milane::passes
