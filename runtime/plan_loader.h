// Putting plans on their devices, in the best form that Apple takes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/loaded_plan.h"

namespace milane::runtime {

/// Where the steps of a model run.
struct Placement {
  Device device = Device::cpu;
  /// Not `automatic` if `device` is `ane`.
  Route route = Route::automatic;
  /// Only if `device` is `sim`.
  std::optional<Chip> simulated{};
  /// It is an error if Core ML does the work of an ANE step elsewhere.
  bool needsAne = false;
};

using LoadedPlans = std::vector<std::unique_ptr<const LoadedPlan>>;

// These throw Error, or DeviceError.

/// Halves a very deep step that Apple's compiler refuses.
std::unique_ptr<const LoadedPlan> loadPlan(const Plan& plan, const Placement& placement);

/// With the steps that share weights as one program. Empty if none do, or Apple does not take that.
LoadedPlans loadTogether(std::span<const Plan> plans, const Placement& placement);

/// Exactly as they are, with every ANE step in one program: for the programs of known answers.
LoadedPlans loadAsProcedures(std::span<const Plan> plans, Route route, Forms forms);

/// Most of the work is on the Neural Engine. Core ML always leaves a few casts to the CPU.
bool isOnAne(const coreml::ComputePlan& plan);

}  // namespace milane::runtime
