// A plan, with each step ready on its device.
#pragma once

#include <mutex>

#include "milane/model.h"
#include "runtime/frame.h"
#include "runtime/temporary_folder.h"
#include "runtime/turnstile.h"

namespace milane {

struct Model::Impl {
  Impl(runtime::Plan given, Device wanted);

  /// Apple's compiler reads files, so a step that exists only in memory is written out for it.
  std::filesystem::path folderOfStep(std::size_t index);

  /// Model::run, for a caller who has a Turn.
  Tensors run(const Tensors& inputs, const WarningHandler& onWarning = {}) const;

  runtime::Plan plan;
  Device device = Device::cpu;
  std::optional<runtime::TemporaryFolder> scratch;  // Outlives the programs loaded from it.
  std::vector<runtime::StepRunner> runners;
  std::unique_ptr<runtime::Turnstile> turnstile;
  /// As many as there have been runs at once.
  mutable std::vector<std::unique_ptr<runtime::Frame>> idleFrames;
  mutable std::mutex idleFramesInUse;
};

}  // namespace milane
