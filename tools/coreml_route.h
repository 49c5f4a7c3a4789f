// Why a model leaves the Neural Engine under Core ML.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "milane/chip.h"
#include "milane/error.h"
#include "milane/program.h"

namespace milane::tools {

/// For each function, the stretches of ops that Core ML would have to run elsewhere, each with its
/// first cause and its share of the work. Needs no weights. Safe on a terminal.
std::string coreMlRouteText(const Program& program, Chip chip);

struct PredictedOp {
  /// Of its first result.
  std::string name;
  /// Why it would leave the Neural Engine; nothing if it may stay.
  std::optional<Diagnostic> cause;
};

/// The same prediction, for each op of the default function that has a result and that Core ML has
/// to run.
std::vector<PredictedOp> predictCoreMlRoute(const Program& program, Chip chip);

}  // namespace milane::tools
