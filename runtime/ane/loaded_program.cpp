#include "runtime/ane/loaded_program.h"

#include <algorithm>
#include <optional>

#include "runtime/ane/device_program.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/packing.h"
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

const Tensor& valueFor(const Port& port, const Tensors& values) {
  const auto found = values.find(port.name);
  if (found == values.end()) fail({}, Code::badInput, "input '{}' is missing", port.name);
  const Tensor& value = found->second;
  if (value.shape() != port.shape || value.dtype() == DType::string) {
    fail({}, Code::badInput, "input '{}' is {} {}, but must be {} {}", port.name, value.dtype(),
         ir::shapeText(value.shape()), port.dtype, ir::shapeText(port.shape));
  }
  return value;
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

}  // namespace

struct LoadedProgram::Impl {
  Frameworks frameworks;
  std::optional<DeviceProgram> model;
  std::int64_t procedure = 0;
  std::vector<DevicePort> inputs, outputs;
};

LoadedProgram::LoadedProgram(const std::filesystem::path& folder, std::vector<Port> inputs,
                             std::vector<Port> outputs, Route route)
    : impl_(std::make_unique<Impl>()) {
  const AutoreleasePool pool(impl_->frameworks.runtime);
  const auto& model = impl_->model.emplace(impl_->frameworks, folder, route);
  const Location& location = model.location();
  const ReportedProcedure procedure =
      readProcedure(impl_->frameworks.foundation, model.attributes(), location);
  impl_->procedure = procedure.id;
  impl_->inputs = match(procedure.inputs, inputs, "input", location);
  impl_->outputs = match(procedure.outputs, outputs, "output", location);
  if (!outputs.empty()) {
    failDevice(location, "the loaded model has no output '{}'", outputs.front().name);
  }
  if (const auto state = std::ranges::find(inputs, true, &Port::isState); state != inputs.end()) {
    failDevice(location, "milane cannot bind the state '{}' on the Neural Engine", state->name);
  }
}

LoadedProgram::LoadedProgram(LoadedProgram&&) noexcept = default;
LoadedProgram& LoadedProgram::operator=(LoadedProgram&&) noexcept = default;
LoadedProgram::~LoadedProgram() = default;

const std::vector<DevicePort>& LoadedProgram::inputs() const { return impl_->inputs; }
const std::vector<DevicePort>& LoadedProgram::outputs() const { return impl_->outputs; }
int LoadedProgram::queueDepth() const { return impl_->model->queueDepth(); }

std::unique_ptr<Surface> LoadedProgram::makeSurface(const DevicePort& port) const {
  const Frameworks& frameworks = impl_->frameworks;
  const AutoreleasePool pool(frameworks.runtime);
  return std::make_unique<Surface>(frameworks.surfaces, frameworks.foundation, port.layout.bytes);
}

std::unique_ptr<Retained> LoadedProgram::makeRequest(std::span<const SurfaceRef> inputs,
                                                     std::span<const SurfaceRef> outputs) const {
  const Frameworks& frameworks = impl_->frameworks;
  const AutoreleasePool pool(frameworks.runtime);
  return std::make_unique<Retained>(
      frameworks.runtime,
      frameworks.requests.make(impl_->procedure, bindingsOf(impl_->inputs, inputs),
                               bindingsOf(impl_->outputs, outputs)));
}

void LoadedProgram::evaluate(const Retained& request) const {
  const AutoreleasePool pool(impl_->frameworks.runtime);
  impl_->model->evaluate(request.get());
}

Tensors LoadedProgram::run(const Tensors& values) const {
  std::vector<std::unique_ptr<Surface>> surfaces;
  std::vector<SurfaceRef> sources;
  std::vector<SurfaceRef> targets;
  for (const DevicePort& input : inputs()) {
    const Tensor& value = valueFor(input.port, values);
    Surface& surface = *surfaces.emplace_back(makeSurface(input));
    surface.write([&](std::byte* memory) { pack(value, input.port.dtype, input.layout, memory); });
    sources.push_back(surface.get());
  }
  for (const DevicePort& output : outputs()) {
    targets.push_back(surfaces.emplace_back(makeSurface(output))->get());
  }
  evaluate(*makeRequest(sources, targets));
  Tensors results;
  for (const DevicePort& output : outputs()) {
    surfaces[sources.size() + results.size()]->read([&](const std::byte* memory) {
      results[output.port.name] =
          unpack(memory, output.layout, output.port.dtype, output.port.shape);
    });
  }
  return results;
}

}  // namespace milane::ane
