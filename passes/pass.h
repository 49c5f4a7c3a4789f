// The table of passes, and the pipelines that `optimize` and `compile` run.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "ir/module.h"
#include "milane/chip.h"
#include "passes/vocabulary.h"
#include "support/diagnostics.h"

namespace milane::passes {

struct PassContext {
  Chip target = Chip::m1;
  /// The ports that `layout` may change from `[N, S, C]` to `[N, C, 1, S]`.
  std::set<std::string> openPorts{};
  Diagnostics diagnostics{};
};

/// Takes a valid function and leaves one, apart from its names, with the same inputs and outputs.
struct Pass {
  std::string_view name;
  std::string_view doc;
  /// Returns false only if it changed nothing.
  bool (*run)(Function& function, PassContext& context);
};

std::span<const Pass> allPasses();
/// Throws Error if there is none of that name.
const Pass& passNamed(std::string_view name);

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
