// The plans of a model, each of which is loaded when it is first needed.
#pragma once

#include <mutex>

#include "milane/model.h"
#include "runtime/plan_loader.h"
#include "runtime/turnstile.h"

namespace milane {

struct Model::Impl {
  /// Loads the plan that a Model of `function` starts with, else the first. With it go the other
  /// functions, if they can share its weights on the Neural Engine.
  Impl(runtime::Plans given, const ModelOptions& options);

  /// Throws Error, or DeviceError.
  const runtime::LoadedPlan& loaded(std::size_t index) const;
  /// As it was loaded, if it has been, and so with any step halved that had to be.
  const runtime::Plan& plan(std::size_t index) const;

  runtime::Plans plans;
  runtime::Placement placement;
  /// As the options had it.
  std::optional<Chip> askedTarget;
  std::unique_ptr<runtime::Turnstile> turnstile;

  /// The first plan's work, which Core ML was left to place, is not on the Neural Engine.
  bool isElsewhere = false;

 private:
  void loadFunctionsTogether();

  struct Slot {
    std::mutex loading;
    std::unique_ptr<const runtime::LoadedPlan> plan;
  };
  mutable std::vector<Slot> slots_;
};

struct runtime::ModelAccess {
  static const Plans& plansOf(const Model& model) { return model.impl_->plans; }
  static const Plan& planOf(const Model& model) { return model.impl_->plan(model.selected()); }
  static const std::string& functionOf(const Model& model) {
    return plansOf(model).all[model.selected()].function;
  }
  /// Every plan, as it is once it has been loaded.
  static Plans loadAll(const Model& model);
  /// The same steps on another device. Throws Error, or DeviceError.
  static Model movedTo(const Model& model, Device device);
};

}  // namespace milane
