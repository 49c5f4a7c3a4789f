#include "runtime/loaded_plan.h"

#include "codegen/folder/model_folder.h"
#include "ir/ports.h"
#include "milane/write.h"
#include "passes/analysis/depth.h"
#include "passes/ane/partition.h"
#include "passes/ane/support.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/program_cache.h"
#include "support/files/temporary_folder.h"
#include "target/limits.h"

namespace milane::runtime {

LoadedPlan::LoadedPlan(Plan given, const Placement& placement) : plan(std::move(given)) {
  plan.stepFolders.resize(plan.steps.size());
  const auto loadOnAne = [&](std::size_t index) {
    const Program& program = plan.steps[index].program;
    std::filesystem::path folder = plan.stepFolders[index];
    // Apple's compiler reads files, so a step that exists only in memory is written out for it.
    std::optional<TemporaryFolder> scratch;
    if (folder.empty()) {
      folder = scratch.emplace(ane::stagingFolder()).path() / codegen::stepFolderName(index, true);
      save(program, folder);
    }
    runners.emplace_back(program.module().function(), folder, placement.route);
  };
  while (runners.size() < plan.steps.size()) {
    const Step& step = plan.steps[runners.size()];
    if (placement.device != Device::ane || step.device != Device::ane) {
      const bool isForAne = !plan.target || step.device == Device::ane;
      runners.emplace_back(step.program.module(), isForAne ? placement.simulated : std::nullopt);
      continue;
    }
    try {
      loadOnAne(runners.size());
    } catch (const ane::CompilerRefusal&) {
      if (!halve(runners.size())) throw;
    }
  }
}

bool LoadedPlan::halve(std::size_t index) {
  const Program whole = plan.steps[index].program;
  const auto isComputed = [](const ir::Operation& op) { return !passes::isStoredConstant(&op); };
  if (passes::depthOf(whole.module().function().body, isComputed) <= target::longestChain)
    return false;
  ir::NamePool names;
  for (const Port& port : plan.inputs) names.claim(port.name);
  for (const Step& step : plan.steps) {
    for (const Port& port : ir::outputPorts(step.program.module().function()))
      names.claim(port.name);
  }
  std::vector<Step> halves;
  for (passes::PlannedStep& half : passes::halve(whole.module(), names)) {
    halves.push_back({half.onAne ? Device::ane : Device::cpu, Program(std::move(half.module))});
  }
  if (std::ranges::count(halves, Device::ane, &Step::device) < 2) return false;
  const auto at = static_cast<std::ptrdiff_t>(index);
  plan.steps.insert(plan.steps.erase(plan.steps.begin() + at), halves.begin(), halves.end());
  plan.stepFolders.insert(plan.stepFolders.erase(plan.stepFolders.begin() + at), halves.size(), {});
  return true;
}

Tensors LoadedPlan::run(const Tensors& inputs, const WarningHandler& onWarning) const {
  std::unique_ptr<Frame> frame;
  if (const std::lock_guard lock(idleFramesInUse_); !idleFrames_.empty()) {
    frame = std::move(idleFrames_.back());
    idleFrames_.pop_back();
  }
  if (!frame) frame = std::make_unique<Frame>(plan, runners);
  frame->setInputs(inputs, Frame::AbsentStates::becomeZeros);
  frame->run(onWarning);
  Tensors results = frame->outputs();
  for (const Port& port : plan.inputs) {
    if (port.isState) results[port.name] = frame->buffer(port.name).read();
  }
  frame->forget();
  const std::lock_guard lock(idleFramesInUse_);
  idleFrames_.push_back(std::move(frame));
  return results;
}

}  // namespace milane::runtime
