// Cuts a turn of the ANE that is too large for one program.
#pragma once

#include <set>

#include "passes/ane/schedule.h"

namespace milane::passes {

struct StepLimits {
  std::int64_t weightBytes = macStepBytes;
  std::int64_t ops = INT64_MAX;
};

/// Gives the ops of each ANE stage their parts, each as long as the limits and the number of ports
/// allow. So functions that use the same weights in the same order are cut at the same weights.
/// Returns the parts whose one op has too many ports by itself.
std::set<Stage> cutToFit(const ir::Block& body, Schedule& schedule, StepLimits limits);

}  // namespace milane::passes
