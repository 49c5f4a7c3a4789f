// What every pass is given besides its function.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "ir/build_info.h"
#include "milane/chip.h"
#include "milane/passes.h"
#include "passes/vocabulary.h"
#include "support/diagnostics.h"

namespace milane::passes {

/// What PassOptions::settings can change. The table in pass.cpp names and explains each.
struct PassSettings {
  int64_t foldedElements = 1 << 16;
  int64_t unrolledSteps = 64;
  int64_t unrolledOps = 4096;
};

struct Treatment;

struct PassContext {
  Chip target = Chip::m1;
  /// The ports that `layout` may change from `[N, S, C]` to `[N, C, 1, S]`.
  std::set<std::string> openPorts{};
  Diagnostics diagnostics{};
  /// Where a value can either be rewritten a little or go to the CPU, it is rewritten.
  bool avoidsCpu = false;
  /// Where it is false, no rewrite gives a weight new elements.
  bool mayCopyWeights = true;
  ir::Integers integers = ir::Integers::wrapping;
  /// Null outside `compile`, which takes one function at a time.
  Treatment* treatment = nullptr;

  PassSettings settings{};
  /// Folding adds no data once the function's constants have so many elements.
  int64_t mostConstantElements = INT64_MAX;
  std::set<std::string, std::less<>> disabledPatterns{};
  std::function<void(std::string_view pattern, const Location&)> onPattern{};
};

}  // namespace milane::passes
