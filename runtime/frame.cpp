#include "runtime/frame.h"

#include <algorithm>

#include "ir/ports.h"
#include "ir/tensor/half.h"
#include "support/diagnostics.h"
#include "support/on_exit.h"

namespace milane::runtime {
namespace {

std::vector<ane::SurfaceRef> surfacesOf(const std::vector<ValueBuffer*>& buffers) {
  std::vector<ane::SurfaceRef> surfaces;
  surfaces.reserve(buffers.size());
  for (const ValueBuffer* buffer : buffers) {
    surfaces.push_back(static_cast<ane::SurfaceRef>(buffer->surface()));
  }
  return surfaces;
}

}  // namespace

void Frame::makeRequests() {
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

void Frame::takeState(std::string_view name, Frame& other, llvm::function_ref<void()> beforeCopy) {
  ValueBuffer& from = other.buffer(name);
  auto* theirs = dynamic_cast<SurfaceBuffer*>(&from);
  auto* ours = dynamic_cast<SurfaceBuffer*>(&buffer(name));
  if (!theirs || !ours || !ours->devicePort().hasFormOf(theirs->devicePort())) {
    beforeCopy();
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
    } else if (stage.predictor) {
      runThroughCoreMl(stage);
    } else {
      runOnCpu(stage, watch, nans, onWarning);
    }
    for (ValueBuffer* buffer : stage.spent) buffer->forget();
  }
  std::ranges::for_each(copiedStates_, copy);
  swapStates();
  nans.report(plan_.outputs, onWarning);
}

ane::QueuedRun Frame::enqueue(const RunEvents& events) {
  const auto refuse = [&](std::string_view problem) {
    fail(plan_.location, Code::badInput, "cannot queue a run with events: {}", problem);
  };
  if (events.signals.empty()) refuse("it must signal at least one");
  if (stages_.size() != 1) refuse(fmt::format("the model has {} steps, not 1", stages_.size()));
  const Stage& stage = stages_.front();
  if (!stage.runner->program()) refuse("only the client and in-memory routes of the ANE have them");
  if (!stage.copies.empty() || !copiedStates_.empty())
    refuse("the CPU has to convert or copy one of this model's ports in each run");
  ane::QueuedRun run =
      stage.runner->program()->enqueue(surfacesOf(stage.inputs), surfacesOf(stage.outputs), events);
  swapStates();
  return run;
}

void Frame::runThroughCoreMl(const Stage& stage) {
  Tensors inputs;
  for (auto&& [port, buffer] : llvm::zip(stage.runner->inputs(), stage.inputs)) {
    if (!port.isState) inputs[port.name] = buffer->load(port.dtype);
  }
  const Tensors results = stage.predictor->run(inputs);
  for (auto&& [port, buffer] : llvm::zip(stage.runner->results(), stage.outputs))
    buffer->store(results.at(port.name));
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
