#include "runtime/frame.h"

#include <algorithm>
#include <deque>

#include <llvm/ADT/DenseSet.h>

#include "ir/ports.h"
#include "ir/tensor/half.h"
#include "passes/analysis/scores.h"
#include "support/diagnostics.h"
#include "support/on_exit.h"

namespace milane::runtime {

/// Follows each value from its producer to its users, and only then chooses where it lies.
class FrameBuilder {
 public:
  FrameBuilder(Frame& frame, std::span<const StepRunner> runners)
      : frame_(frame), plan_(frame.plan_), runners_(runners) {}

  void build() {
    traceValues();
    for (Wire& wire : wires_) {
      if (wire.home && (wire.isMadeOnAne || !wire.isNeededOnHost)) {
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
  };

  Wire* define(const Port& port) { return current_[port.name] = &wires_.emplace_back(Wire{port}); }

  void traceValues() {
    for (const Port& port : plan_.inputs) initial_[port.name] = define(port);
    for (const StepRunner& runner : runners_) {
      StepWires& step = steps_.emplace_back();
      if (const ane::LoadedProgram* program = runner.program()) {
        for (const ane::DevicePort& input : program->inputs()) {
          Wire* wire = step.inputs.emplace_back(current_.at(input.port.name));
          if (!wire->home) std::tie(wire->program, wire->home) = std::pair(program, &input);
        }
        for (const ane::DevicePort& output : program->outputs()) {
          *step.outputs.emplace_back(define(output.port)) = {output.port, program, &output, true};
        }
      } else {
        for (const Port& input : runner.inputs()) {
          step.inputs.emplace_back(current_.at(input.name))->isNeededOnHost = true;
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

void Frame::makeRequests() {
  const auto surfacesOf = [](const std::vector<ValueBuffer*>& buffers) {
    std::vector<ane::SurfaceRef> surfaces;
    surfaces.reserve(buffers.size());
    for (const ValueBuffer* buffer : buffers) {
      surfaces.push_back(static_cast<ane::SurfaceRef>(buffer->surface()));
    }
    return surfaces;
  };
  isOdd_ = false;
  const OnExit back([&] {
    if (isOdd_) swapStates();
  });
  do {
    for (Stage& stage : stages_) {
      const ane::LoadedProgram* program = stage.runner->program();
      if (!program) continue;
      stage.requests[isOdd_] =
          program->makeRequest(surfacesOf(stage.inputs), surfacesOf(stage.outputs));
    }
    swapStates();
  } while (isOdd_);
  hasStaleRequests_ = false;
}

void Frame::takeState(std::string_view name, Frame& other) {
  ValueBuffer& from = other.buffer(name);
  auto* theirs = dynamic_cast<SurfaceBuffer*>(&from);
  auto* ours = dynamic_cast<SurfaceBuffer*>(&buffer(name));
  if (!theirs || !ours || !ours->devicePort().hasFormOf(theirs->devicePort())) {
    return buffer(name).store(from.read());
  }
  ours->swapSurfaces(*theirs);
  hasStaleRequests_ = other.hasStaleRequests_ = true;
}

void Frame::setInputs(const Tensors& inputs, AbsentStates absent) {
  std::vector<Port> ports = plan_.inputs;
  std::erase_if(ports, [&](const Port& port) {
    return absent == AbsentStates::stay && port.isState && !inputs.contains(port.name);
  });
  const Tensors conformed = ir::conformInputs(ports, inputs, plan_.location);
  for (const auto& [name, value] : conformed) {
    const ValueBuffer& buffer = *inputs_.at(name);
    if (buffer.narrowing != ValueBuffer::Narrowing::none && ir::overflowsHalf(value)) {
      buffer.requireInRange(ir::Elements<float>(value));
    }
  }
  for (const auto& [name, value] : conformed) inputs_.at(name)->store(value);
}

void Frame::run(const WarningHandler& onWarning) {
  if (hasStaleRequests_) makeRequests();
  OverflowWatch watch(onWarning);
  NanTrace nans;
  const auto copy = [](const Copy& of) { of.to->store(of.from->load(of.to->port().dtype)); };
  for (const Stage& stage : stages_) {
    if (const ane::LoadedProgram* program = stage.runner->program()) {
      std::ranges::for_each(stage.copies, copy);
      program->evaluate(*stage.requests[isOdd_]);
    } else {
      runOnCpu(stage, watch, nans, onWarning);
    }
    for (ValueBuffer* buffer : stage.spent) buffer->forget();
  }
  std::ranges::for_each(copiedStates_, copy);
  swapStates();
  nans.report(plan_.outputs, onWarning);
}

void Frame::runOnCpu(const Stage& stage, OverflowWatch& watch, NanTrace& nans,
                     const WarningHandler& onWarning) {
  const bool isWatched = watch.isOn() && stage.runner->hasHalves();
  Tensors inputs;
  auto input = stage.inputs.begin();
  for (const Port& port : stage.runner->inputs()) {
    ValueBuffer& buffer = **input++;
    const Tensor& converted = inputs[port.name] = buffer.load(port.dtype);
    if (!isWatched) continue;
    if (buffer.narrowing == ValueBuffer::Narrowing::mask) {
      watch.input(stage.runner->parameter(port.name), converted, converted);
      continue;
    }
    watch.input(stage.runner->parameter(port.name), buffer.load(buffer.port().dtype), converted);
  }
  const Tensors results = stage.runner->interpret(
      inputs, isWatched ? std::ref(watch) : ir::Interpreter::Observer(), onWarning);
  nans.follow(*stage.runner, inputs, results);
  auto output = stage.outputs.begin();
  for (const Port& port : stage.runner->results()) (*output++)->store(results.at(port.name));
}

void Frame::swapStates() {
  for (const auto& [now, next] : swappedStates_) now->swapSurfaces(*next);
  isOdd_ = !isOdd_ && !swappedStates_.empty();
}

Tensors Frame::outputs() const {
  Tensors values;
  for (const auto& [name, buffer] : outputs_) values[name] = buffer->read();
  return values;
}

ValueBuffer& Frame::buffer(std::string_view name) const {
  for (const auto* ports : {&inputs_, &outputs_}) {
    if (const auto found = ports->find(name); found != ports->end()) return *found->second;
  }
  std::vector<std::string_view> names;
  for (const auto* ports : {&inputs_, &outputs_}) {
    for (const auto& [known, buffer] : *ports) names.push_back(known);
  }
  Diagnostic error = makeError(plan_.location, Code::badInput,
                               "the model has no port '{}'; it has {}", name, listOf(names, "and"));
  error.fix = didYouMean(name, names);
  fail(std::move(error));
}

void Frame::forget() {
  for (const auto& buffer : buffers_) buffer->forget();
}

}  // namespace milane::runtime
