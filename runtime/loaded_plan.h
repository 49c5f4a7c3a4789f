// A plan, with each step ready on its device.
#pragma once

#include <mutex>

#include "runtime/frame.h"

namespace milane::runtime {

/// Where the steps of a model run.
struct Placement {
  Device device = Device::cpu;
  /// Not `automatic` if `device` is `ane`.
  Route route = Route::automatic;
  /// Only if `device` is `sim`.
  std::optional<Chip> simulated{};
};

class LoadedPlan {
 public:
  /// Halves a very deep step that Apple's compiler refuses. Throws Error, or DeviceError.
  LoadedPlan(Plan given, const Placement& placement);

  /// Model::run, for a caller who has a Turn.
  Tensors run(const Tensors& inputs, const WarningHandler& onWarning) const;

  Plan plan;
  std::vector<StepRunner> runners;

 private:
  /// Returns false if there is no reason to think that the halves would fare better.
  bool halve(std::size_t index);

  /// As many as there have been runs at once.
  mutable std::vector<std::unique_ptr<Frame>> idleFrames_;
  mutable std::mutex idleFramesInUse_;
};

}  // namespace milane::runtime
