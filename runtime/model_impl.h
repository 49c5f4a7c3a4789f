// A plan, with each step ready on its device.
#pragma once

#include <mutex>

#include "milane/model.h"
#include "runtime/frame.h"
#include "runtime/turnstile.h"

namespace milane {

struct Model::Impl {
  Impl(runtime::Plan given, Device wanted, Route wantedRoute, std::optional<Chip> chip);

  /// Model::run, for a caller who has a Turn.
  Tensors run(const Tensors& inputs, const WarningHandler& onWarning) const;

  runtime::Plan plan;
  Device device = Device::cpu;
  /// Not `automatic` if `device` is `ane`.
  Route route;
  /// Only if `device` is `sim`.
  std::optional<Chip> simulated;
  std::vector<runtime::StepRunner> runners;
  std::unique_ptr<runtime::Turnstile> turnstile;
  /// As many as there have been runs at once.
  mutable std::vector<std::unique_ptr<runtime::Frame>> idleFrames;
  mutable std::mutex idleFramesInUse;
};

struct runtime::ModelAccess {
  static const Plan& planOf(const Model& model) { return model.impl_->plan; }
};

}  // namespace milane
