// The table of passes, and the pipelines that `optimize` and `compile` run.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "passes/rewrite/rewriter.h"

namespace milane::passes {

/// Takes a valid function and leaves one, apart from its names, with the same inputs and outputs.
struct Pass {
  std::string_view name;
  std::string_view doc;
  /// Returns false only if it changed nothing.
  bool (*run)(Function& function, PassContext& context);
  /// Those that it applies, on any chip.
  Patterns (*patterns)() = nullptr;
};

std::span<const Pass> allPasses();
/// Throws Error if there is none of that name.
const Pass& passNamed(std::string_view name);

/// Puts the settings and the disabled patterns into `context`. Throws Error for an unknown name.
void takeOptions(const PassOptions& options, PassContext& context);

struct Pipeline {
  std::span<const std::string_view> passes;
  /// It goes round until no pass changes anything.
  bool repeats = false;
};

/// Keeps precision.
Pipeline optimizePipeline();
/// Everything before partitioning.
Pipeline compilePipeline();

}  // namespace milane::passes
