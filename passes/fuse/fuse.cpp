#include "passes/fuse/fuse.h"

#include <vector>

namespace milane::passes {
namespace {

bool applyTogether(Function& function, std::initializer_list<std::span<const Pattern>> lists) {
  std::vector<Pattern> patterns;
  for (const auto& list : lists) patterns.insert(patterns.end(), list.begin(), list.end());
  return applyPatterns(function, patterns);
}

}  // namespace

bool fuse(Function& function) {
  // Whole functions come first, or a `batch_norm` could be made of two of their steps.
  const bool hasRecognised = applyTogether(
      function,
      {meanPatterns(), geluPatterns(), rectifierPatterns(), normPatterns(), embeddingPatterns()});
  const bool hasAbsorbed = applyTogether(function, {affinePatterns(), convolutionPatterns(),
                                                    reflectionPatterns(), pixelShufflePatterns()});
  return hasRecognised || hasAbsorbed;
}

}  // namespace milane::passes
