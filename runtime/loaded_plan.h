// A plan, with each step ready on its device.
#pragma once

#include <mutex>

#include "runtime/frame.h"

namespace milane::runtime {

/// Ways to hand steps to Apple that only some chips and releases of macOS take.
struct Forms {
  /// Steps that share weights are the functions of one program.
  bool procedures = false;
  /// States are updated in place.
  bool states = false;
  /// Slices at run-time positions are inside the ANE steps.
  bool positions = false;

  bool operator==(const Forms&) const = default;
};

class LoadedPlan {
 public:
  /// `runners` are those of the steps of `running`.
  LoadedPlan(Plan plan, Plan running, std::vector<StepRunner> runners, Forms forms)
      : plan(std::move(plan)),
        running(std::move(running)),
        runners(std::move(runners)),
        forms(forms) {}

  /// Model::run, for a caller who has a Turn.
  Tensors run(const Tensors& inputs, const WarningHandler& onWarning) const;

  /// Where Core ML runs the ops of all the steps; nothing on another route, or if it does not tell.
  std::optional<coreml::ComputePlan> computePlan() const;

  /// In the form that every chip takes, which is the one to save.
  const Plan plan;
  /// The same in `forms`.
  const Plan running;
  const std::vector<StepRunner> runners;
  const Forms forms;

 private:
  /// As many as there have been runs at once.
  mutable std::vector<std::unique_ptr<Frame>> idleFrames_;
  mutable std::mutex idleFramesInUse_;
};

}  // namespace milane::runtime
