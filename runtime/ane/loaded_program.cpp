#include "runtime/ane/loaded_program.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>

#include "runtime/ane/device_program.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/events.h"
#include "runtime/ane/reported_ports.h"

namespace milane::ane {
namespace {

std::vector<Binding> bindingsOf(const std::vector<DevicePort>& ports,
                                std::span<const SurfaceRef> surfaces) {
  std::vector<Binding> bindings;
  bindings.reserve(ports.size());
  for (const DevicePort& port : ports) bindings.push_back({port.symbol, surfaces[bindings.size()]});
  return bindings;
}

/// Takes the port that each reported one names out of `declared`.
std::vector<DevicePort> match(const std::vector<ReportedPort>& reportedPorts,
                              std::vector<Port>& declared, std::string_view role,
                              const Location& location) {
  std::vector<DevicePort> matched;
  for (const ReportedPort& reported : reportedPorts) {
    const auto port = std::ranges::find(declared, reported.name, &Port::name);
    if (port == declared.end()) {
      failDevice(location, "the loaded model has an unexpected {} '{}'", role, reported.name);
    }
    requireSameTensor(reported, *port, location);
    matched.push_back({std::move(*port), reported.layout, reported.symbol});
    declared.erase(port);
  }
  return matched;
}

/// What the handler of a queued run holds. It may be called after everything else has gone.
class Completion {
 public:
  Completion(std::shared_ptr<const Frameworks> frameworks, Location location,
             std::span<const EventValue> signals)
      : frameworks_(std::move(frameworks)), location_(std::move(location)) {
    for (const auto& [event, value] : signals)
      signals_.emplace_back(Retained(frameworks_->runtime, static_cast<Id>(event)), value);
  }

  std::shared_future<void> result() { return promise_.get_future(); }

  /// Only the first call counts.
  void end(bool succeeded, Id error) {
    if (hasEnded_.exchange(true)) return;
    if (succeeded) return promise_.set_value();
    try {
      const AutoreleasePool pool(frameworks_->runtime);
      for (const auto& [event, value] : signals_)
        signalFromHost(frameworks_->runtime, event.get(), value);
      AppleError(frameworks_->foundation, error).raise(location_, "run");
    } catch (...) {
      promise_.set_exception(std::current_exception());
    }
  }

 private:
  std::shared_ptr<const Frameworks> frameworks_;
  Location location_;
  std::vector<std::pair<Retained, std::uint64_t>> signals_;
  std::promise<void> promise_;
  std::atomic<bool> hasEnded_ = false;
};

}  // namespace

struct QueuedRun::Impl {
  explicit Impl(const std::shared_ptr<const DeviceProgram>& of) : program(of), place(*of) {}

  std::shared_ptr<const DeviceProgram> program;
  DeviceProgram::QueuePlace place;
  std::optional<Retained> request;
  std::shared_future<void> result;
};

void QueuedRun::wait() const { await(impl_->result, Work::run, impl_->program->location()); }

LoadedProgram::LoadedProgram(std::shared_ptr<const DeviceProgram> program,
                             std::string_view function, std::vector<Port> inputs,
                             std::vector<Port> outputs)
    : program_(std::move(program)) {
  const Location& location = program_->location();
  const ReportedProcedure& procedure = program_->procedure(function);
  procedure_ = procedure.id;
  inputs_ = match(procedure.inputs, inputs, "input", location);
  outputs_ = match(procedure.outputs, outputs, "output", location);
  if (!outputs.empty()) {
    failDevice(location, "the loaded model has no output '{}'", outputs.front().name);
  }
  if (const auto state = std::ranges::find(inputs, true, &Port::isState); state != inputs.end()) {
    failDevice(location, "the loaded model lacks the state '{}'", state->name);
  }
}

int LoadedProgram::queueDepth() const { return program_->queueDepth(); }

std::unique_ptr<Surface> LoadedProgram::makeSurface(const DevicePort& port) const {
  const Frameworks& frameworks = *program_->frameworks();
  const AutoreleasePool pool(frameworks.runtime);
  return std::make_unique<Surface>(frameworks.surfaces, frameworks.foundation, port.layout.bytes);
}

std::unique_ptr<Retained> LoadedProgram::makeRequest(std::span<const SurfaceRef> inputs,
                                                     std::span<const SurfaceRef> outputs) const {
  const Frameworks& frameworks = *program_->frameworks();
  const AutoreleasePool pool(frameworks.runtime);
  return std::make_unique<Retained>(
      frameworks.runtime, frameworks.requests.make(procedure_, bindingsOf(inputs_, inputs),
                                                   bindingsOf(outputs_, outputs)));
}

void LoadedProgram::evaluate(const Retained& request) const { program_->evaluate(request); }

QueuedRun LoadedProgram::enqueue(std::span<const SurfaceRef> inputs,
                                 std::span<const SurfaceRef> outputs,
                                 const RunEvents& events) const {
  const Frameworks& frameworks = *program_->frameworks();
  const AutoreleasePool pool(frameworks.runtime);
  const EventApi api(frameworks);
  QueuedRun run;
  run.impl_ = std::make_shared<QueuedRun::Impl>(program_);
  const auto completion =
      std::make_shared<Completion>(program_->frameworks(), program_->location(), events.signals);
  run.impl_->result = completion->result();
  const Retained& request = run.impl_->request.emplace(
      frameworks.runtime,
      api.makeRequest(
          procedure_, bindingsOf(inputs_, inputs), bindingsOf(outputs_, outputs), events,
          [completion](bool succeeded, Id error) { completion->end(succeeded, error); }));
  try {
    program_->evaluate(request);
  } catch (...) {
    completion->end(false, nullptr);
    throw;
  }
  return run;
}

}  // namespace milane::ane
