#include "runtime/loaded_plan.h"

namespace milane::runtime {

std::optional<coreml::ComputePlan> LoadedPlan::computePlan() const {
  std::optional<coreml::ComputePlan> whole;
  for (const StepRunner& runner : runners) {
    if (!runner.coreMl()) continue;
    if (!runner.computePlan()) return std::nullopt;
    if (!whole) {
      whole = runner.computePlan();
      continue;
    }
    llvm::append_range(whole->ops, runner.computePlan()->ops);
    // A cost is a share of its own step, and says nothing beside another's.
    for (coreml::PlannedOp& op : whole->ops) op.cost.reset();
  }
  return whole;
}

Tensors LoadedPlan::run(const Tensors& inputs, const WarningHandler& onWarning) const {
  std::unique_ptr<Frame> frame;
  if (const std::lock_guard lock(idleFramesInUse_); !idleFrames_.empty()) {
    frame = std::move(idleFrames_.back());
    idleFrames_.pop_back();
  }
  if (!frame) frame = std::make_unique<Frame>(running, runners);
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
