// Choosing where each value of a Frame lies.
#include <algorithm>
#include <deque>

#include <llvm/ADT/DenseSet.h>

#include "passes/analysis/scores.h"
#include "runtime/frame.h"

namespace milane::runtime {

/// Follows each value from its producer to its users, and only then chooses where it lies.
class FrameBuilder {
 public:
  FrameBuilder(Frame& frame, std::span<const StepRunner> runners)
      : frame_(frame), plan_(frame.plan_), runners_(runners) {}

  void build() {
    traceValues();
    for (Wire& wire : wires_) {
      if (wire.keeper) {
        wire.buffer = add(std::make_unique<CoreMlState>(wire.port, plan_.location, *wire.keeper));
      } else if (wire.home && (wire.isMadeOnAne || !wire.isNeededOnHost)) {
        wire.buffer = wire.surface = addSurface(wire.port, *wire.program, *wire.home);
      } else {
        wire.buffer = add(std::make_unique<HostBuffer>(wire.port, plan_.location));
      }
    }
    for (std::size_t i = 0; i < runners_.size(); ++i) addStage(runners_[i], steps_[i]);
    addPorts();
    markSpentBuffers();
    markNarrowedInputs();
    frame_.makeRequests();
  }

 private:
  struct Wire {
    Port port;
    /// The first ANE port that it passes.
    const ane::LoadedProgram* program = nullptr;
    const ane::DevicePort* home = nullptr;
    bool isMadeOnAne = false;
    bool isNeededOnHost = false;
    /// For a state that Core ML holds.
    coreml::Predictor* keeper = nullptr;
    ValueBuffer* buffer = nullptr;
    SurfaceBuffer* surface = nullptr;

    /// Users read it as `seen`, so a surface may hold it only if that loses nothing.
    void expose(const Port& seen) {
      isNeededOnHost |= home && home->port.dtype != seen.dtype;
      port = seen;
    }
  };
  struct StepWires {
    std::vector<Wire*> inputs, outputs;
    coreml::Predictor* predictor = nullptr;
  };

  Wire* define(const Port& port) { return current_[port.name] = &wires_.emplace_back(Wire{port}); }

  void traceValues() {
    for (const Port& port : plan_.inputs) initial_[port.name] = define(port);
    for (const StepRunner& runner : runners_) {
      StepWires& step = steps_.emplace_back();
      if (const ane::LoadedProgram* program = runner.program()) {
        for (const ane::DevicePort& input : program->inputs()) {
          Wire* wire = step.inputs.emplace_back(current_.at(input.port.name));
          // The device writes a state in place, so that must be the very surface that it gets.
          wire->isMadeOnAne |= input.port.isState;
          if (!wire->home || input.port.isState)
            std::tie(wire->program, wire->home) = std::pair(program, &input);
        }
        for (const ane::DevicePort& output : program->outputs()) {
          *step.outputs.emplace_back(define(output.port)) = {output.port, program, &output, true};
        }
      } else {
        if (runner.coreMl()) step.predictor = &frame_.predictors_.emplace_back(*runner.coreMl());
        for (const Port& input : runner.inputs()) {
          Wire* wire = step.inputs.emplace_back(current_.at(input.name));
          wire->isNeededOnHost = true;
          if (input.isState && step.predictor) wire->keeper = step.predictor;
        }
        for (const Port& output : runner.results()) step.outputs.push_back(define(output));
      }
    }
    for (const Port& port : plan_.outputs) current_.at(port.name)->expose(port);
    for (const Port& port : plan_.inputs) {
      if (port.isState && nextOf(port) == initial_.at(port.name)) nextOf(port)->expose(port);
    }
  }

  Wire* nextOf(const Port& state) const {
    const auto next = plan_.nextStates.find(state.name);
    return current_.at(next == plan_.nextStates.end() ? state.name : next->second);
  }

  template <class Kind>
  Kind* add(std::unique_ptr<Kind> buffer) {
    return static_cast<Kind*>(frame_.buffers_.emplace_back(std::move(buffer)).get());
  }

  SurfaceBuffer* addSurface(const Port& port, const ane::LoadedProgram& program,
                            const ane::DevicePort& form) {
    return add(std::make_unique<SurfaceBuffer>(port, plan_.location, program, form));
  }

  void addStage(const StepRunner& runner, const StepWires& wires) {
    Frame::Stage& stage = frame_.stages_.emplace_back(Frame::Stage{&runner});
    stage.predictor = wires.predictor;
    for (const Wire* output : wires.outputs) stage.outputs.push_back(output->buffer);
    for (const Wire* input : wires.inputs) stage.inputs.push_back(input->buffer);
    for (std::size_t i = 0; runner.program() && i < wires.inputs.size(); ++i) {
      const ane::DevicePort& form = runner.program()->inputs()[i];
      const SurfaceBuffer* held = wires.inputs[i]->surface;
      if (held && held->devicePort().hasFormOf(form)) continue;
      stage.inputs[i] = addSurface(form.port, *runner.program(), form);
      stage.copies.push_back({wires.inputs[i]->buffer, stage.inputs[i]});
    }
  }

  void addPorts() {
    for (const Port& port : plan_.outputs)
      frame_.outputs_[port.name] = current_.at(port.name)->buffer;
    for (const Port& port : plan_.inputs) {
      const Wire& now = *initial_.at(port.name);
      frame_.inputs_[port.name] = now.buffer;
      if (!port.isState || nextOf(port) == &now) continue;
      const Wire& next = *nextOf(port);
      // An output must keep its value after the run, so its surface cannot go elsewhere.
      const auto isOutput = [&](const auto& output) {
        return output.second == now.buffer || output.second == next.buffer;
      };
      if (now.surface && next.surface && now.home->hasFormOf(*next.home) &&
          std::ranges::none_of(frame_.outputs_, isOutput)) {
        frame_.swappedStates_.emplace_back(now.surface, next.surface);
      } else {
        frame_.copiedStates_.push_back({next.buffer, now.buffer});
      }
    }
  }

  void markSpentBuffers() {
    llvm::DenseSet<const ValueBuffer*> needed;
    for (const auto* ports : {&frame_.inputs_, &frame_.outputs_}) {
      for (const auto& [name, buffer] : *ports) needed.insert(buffer);
    }
    for (const Frame::Copy& copy : frame_.copiedStates_) needed.insert(copy.from);
    for (auto&& [stage, wires] : llvm::zip(llvm::reverse(frame_.stages_), llvm::reverse(steps_))) {
      for (const Wire* wire : llvm::concat<Wire*>(wires.inputs, wires.outputs)) {
        if (needed.insert(wire->buffer).second) stage.spent.push_back(wire->buffer);
      }
    }
  }

  /// A mask may be only reshaped in the step that takes it, and be used in a later one.
  void markNarrowedInputs() {
    using enum ValueBuffer::Narrowing;
    std::map<std::string, ValueBuffer*> passedOn;
    for (const Step& step : plan_.steps) {
      const ir::Block& body = step.program.module().function().body;
      for (const ir::Value& input : body.params()) {
        const auto wire = initial_.find(input.name);
        const bool narrows =
            wire != initial_.end() && wire->second->port.dtype == fp32 && input.dtype() == fp16;
        if (!narrows && !passedOn.contains(input.name)) continue;
        ValueBuffer* buffer = narrows ? wire->second->buffer : passedOn.at(input.name);
        if (passes::isMask(input, body)) {
          buffer->narrowing = narrows ? std::max(buffer->narrowing, mask) : mask;
          continue;
        }
        if (narrows) buffer->narrowing = data;
        for (const std::string& name : passes::copiesGivenOf(input)) passedOn[name] = buffer;
      }
    }
  }

  Frame& frame_;
  const Plan& plan_;
  std::span<const StepRunner> runners_;
  std::deque<Wire> wires_;
  /// By name: as the run starts, and as the steps so far left it.
  std::map<std::string, Wire*> initial_, current_;
  std::vector<StepWires> steps_;
};

Frame::Frame(const Plan& plan, std::span<const StepRunner> runners) : plan_(plan) {
  FrameBuilder(*this, runners).build();
}

}  // namespace milane::runtime
