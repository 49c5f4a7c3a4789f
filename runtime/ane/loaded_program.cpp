#include "runtime/ane/loaded_program.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "runtime/ane/device_program.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/packing.h"
#include "runtime/ane/reported_ports.h"

namespace milane::ane {
namespace {

struct BoundPort {
  Port port;
  ReportedPort reported;
  std::shared_ptr<Surface> surface;
  bool isFedBack = false;

  void write(const Tensor& value) const {
    surface->write([&](std::byte* memory) { pack(value, port.dtype, reported.layout, memory); });
  }
  Tensor read() const {
    Tensor value;
    surface->read([&](const std::byte* memory) {
      value = unpack(memory, reported.layout, port.dtype, port.shape);
    });
    return value;
  }
};

/// A surface for every port, and the request that names them.
struct Wiring {
  std::vector<BoundPort> inputs, outputs;
  std::optional<Retained> request;
};

template <class Ports>
auto* findPort(Ports& ports, std::string_view name) {
  const auto found =
      std::ranges::find_if(ports, [&](const BoundPort& bound) { return bound.port.name == name; });
  return found == ports.end() ? nullptr : &*found;
}

std::vector<Binding> bindingsOf(const std::vector<BoundPort>& ports) {
  std::vector<Binding> bindings;
  bindings.reserve(ports.size());
  for (const BoundPort& bound : ports) {
    bindings.push_back({bound.reported.symbol, bound.surface->get()});
  }
  return bindings;
}

const Tensor& valueFor(const Port& port, const Tensors& values) {
  const auto found = values.find(port.name);
  if (found == values.end()) ir::fail({}, ir::Code::badInput, "input '{}' is missing", port.name);
  const Tensor& value = found->second;
  if (value.shape() != port.shape || value.dtype() == DType::string) {
    ir::fail({}, ir::Code::badInput, "input '{}' is {} {}, but must be {} {}", port.name,
             value.dtype(), ir::shapeText(value.shape()), port.dtype, ir::shapeText(port.shape));
  }
  return value;
}

}  // namespace

struct LoadedProgram::Impl {
  Impl(const std::filesystem::path& folder, std::vector<Port> inputs, std::vector<Port> outputs,
       Route route) {
    const AutoreleasePool pool(frameworks.runtime);
    model.emplace(frameworks, folder, route);
    const ir::Location& location = model->location();
    const ReportedProcedure procedure =
        readProcedure(frameworks.foundation, model->attributes(), location);
    procedureId = procedure.id;

    // An input that is left over is harmless: Apple's compiler may drop one that nothing reads.
    wiring.inputs = bind(procedure.inputs, inputs, "input");
    wiring.outputs = bind(procedure.outputs, outputs, "output");
    if (!outputs.empty()) {
      failDevice(location, "the loaded model has no output '{}'", outputs.front().name);
    }
    if (const auto state = std::ranges::find(inputs, true, &Port::isState); state != inputs.end()) {
      failDevice(location, "milane cannot bind the state '{}' on the Neural Engine", state->name);
    }
    makeRequest(wiring);
  }

  /// Gives each reported port a surface, and takes the port of that name out of `unbound`.
  std::vector<BoundPort> bind(const std::vector<ReportedPort>& reportedPorts,
                              std::vector<Port>& unbound, std::string_view role) const {
    std::vector<BoundPort> bound;
    for (const ReportedPort& reported : reportedPorts) {
      const auto port = std::ranges::find(unbound, reported.name, &Port::name);
      if (port == unbound.end()) {
        failDevice(model->location(), "the loaded model has an unexpected {} '{}'", role,
                   reported.name);
      }
      requireSameTensor(reported, *port, model->location());
      bound.push_back({std::move(*port), reported, surfaceFor(reported)});
      unbound.erase(port);
    }
    return bound;
  }

  std::shared_ptr<Surface> surfaceFor(const ReportedPort& port) const {
    return std::make_shared<Surface>(frameworks.surfaces, frameworks.foundation, port.layout.bytes);
  }

  void makeRequest(Wiring& of) const {
    of.request.emplace(
        frameworks.runtime,
        frameworks.requests.make(procedureId, bindingsOf(of.inputs), bindingsOf(of.outputs)));
  }

  // In this order, the program is unloaded before its request and surfaces are released.
  Frameworks frameworks;
  Wiring wiring;
  std::optional<DeviceProgram> model;
  std::int64_t procedureId = 0;
  std::mutex surfacesInUse;
};

struct LoadedProgram::Feedback::Impl {
  /// For even runs and odd ones. Other ports share the program's surfaces.
  std::array<Wiring, 2> wirings;
  bool isOdd = false;

  const Wiring& current() const { return wirings[isOdd]; }
};

LoadedProgram::Feedback::Feedback(const LoadedProgram& program,
                                  const std::map<std::string, std::string>& links)
    : impl_(std::make_unique<Impl>()) {
  const LoadedProgram::Impl& loaded = *program.impl_;
  const AutoreleasePool pool(loaded.frameworks.runtime);
  auto& [even, odd] = impl_->wirings;
  even.inputs = odd.inputs = loaded.wiring.inputs;
  even.outputs = odd.outputs = loaded.wiring.outputs;
  for (const auto& [inputName, outputName] : links) {
    const BoundPort* input = findPort(even.inputs, inputName);
    const BoundPort* output = findPort(even.outputs, outputName);
    if (!input || !output || input->port.dtype != output->port.dtype ||
        input->reported.layout != output->reported.layout) {
      continue;
    }
    for (const auto& [reader, writer] : {std::pair(&even, &odd), std::pair(&odd, &even)}) {
      const std::shared_ptr<Surface> surface = loaded.surfaceFor(input->reported);
      for (BoundPort* port :
           {findPort(reader->inputs, inputName), findPort(writer->outputs, outputName)}) {
        port->surface = surface;
        port->isFedBack = true;
      }
    }
  }
  for (Wiring& wiring : impl_->wirings) loaded.makeRequest(wiring);
}

LoadedProgram::Feedback::~Feedback() = default;

bool LoadedProgram::Feedback::holds(std::string_view input) const {
  const BoundPort* port = findPort(impl_->current().inputs, input);
  return port && port->isFedBack;
}

Tensor LoadedProgram::Feedback::read(std::string_view input) const {
  return findPort(impl_->current().inputs, input)->read();
}

void LoadedProgram::Feedback::write(std::string_view input, const Tensor& value) {
  findPort(impl_->current().inputs, input)->write(value);
}

void LoadedProgram::Feedback::advance() { impl_->isOdd = !impl_->isOdd; }

LoadedProgram::LoadedProgram(const std::filesystem::path& folder, std::vector<Port> inputs,
                             std::vector<Port> outputs, Route route)
    : impl_(std::make_unique<Impl>(folder, std::move(inputs), std::move(outputs), route)) {}

LoadedProgram::LoadedProgram(LoadedProgram&&) noexcept = default;
LoadedProgram& LoadedProgram::operator=(LoadedProgram&&) noexcept = default;
LoadedProgram::~LoadedProgram() = default;

Tensors LoadedProgram::run(const Tensors& values, const Feedback* feedback) const {
  const Wiring& wiring = feedback ? feedback->impl_->current() : impl_->wiring;
  const std::lock_guard turn(impl_->surfacesInUse);
  const AutoreleasePool pool(impl_->frameworks.runtime);
  for (const BoundPort& input : wiring.inputs) {
    if (!input.isFedBack) input.write(valueFor(input.port, values));
  }
  impl_->model->evaluate(wiring.request->get());
  Tensors results;
  for (const BoundPort& output : wiring.outputs) {
    if (!output.isFedBack) results[output.port.name] = output.read();
  }
  return results;
}

}  // namespace milane::ane
