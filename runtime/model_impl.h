// A plan, with each step ready on its device.
#pragma once

#include "milane/model.h"
#include "runtime/plan.h"
#include "runtime/step_runner.h"
#include "runtime/temporary_folder.h"

namespace milane {

struct Model::Impl {
  Impl(runtime::Plan given, Device wanted, Route route);

  /// Apple's compiler reads files, so a step that exists only in memory is written out for it.
  std::filesystem::path folderOfStep(std::size_t index);

  // `values` is what the last step left.
  Tensors outputsIn(const Tensors& values) const;
  Tensor stateIn(const Tensors& values, const Port& state) const;

  runtime::Plan plan;
  Device device = Device::cpu;
  std::optional<runtime::TemporaryFolder> scratch;  // Outlives the programs loaded from it.
  std::vector<runtime::StepRunner> runners;
};

}  // namespace milane
