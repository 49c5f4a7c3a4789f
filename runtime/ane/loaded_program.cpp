#include "runtime/ane/loaded_program.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "runtime/ane/client_route.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/packing.h"
#include "runtime/ane/reported_ports.h"

namespace milane::ane {
namespace {

struct BoundPort {
  Port port;
  ReportedPort reported;
  Surface surface;
};

std::vector<Binding> bindingsOf(const std::vector<BoundPort>& ports) {
  std::vector<Binding> bindings;
  bindings.reserve(ports.size());
  for (const BoundPort& bound : ports) {
    bindings.push_back({bound.reported.symbol, bound.surface.get()});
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

class LoadedProgram::Impl {
 public:
  Impl(const std::filesystem::path& folder, std::vector<Port> inputs, std::vector<Port> outputs) {
    const AutoreleasePool pool(frameworks_.runtime);
    model_.emplace(frameworks_, folder);
    const ir::Location& location = model_->location();
    const ReportedProcedure procedure =
        readProcedure(frameworks_.foundation, model_->attributes(), location);

    // An input that is left over is harmless: Apple's compiler may drop one that nothing reads.
    inputs_ = bind(procedure.inputs, inputs, "input");
    outputs_ = bind(procedure.outputs, outputs, "output");
    if (!outputs.empty()) {
      failDevice(location, "the loaded model has no output '{}'", outputs.front().name);
    }
    if (const auto state = std::ranges::find(inputs, true, &Port::isState); state != inputs.end()) {
      failDevice(location, "milane cannot bind the state '{}' on the Neural Engine", state->name);
    }
    request_.emplace(
        frameworks_.runtime,
        frameworks_.requests.make(procedure.id, bindingsOf(inputs_), bindingsOf(outputs_)));
  }

  Tensors run(const Tensors& values) {
    const std::lock_guard turn(surfacesInUse_);
    const AutoreleasePool pool(frameworks_.runtime);
    for (BoundPort& input : inputs_) {
      const Tensor& value = valueFor(input.port, values);
      input.surface.write(
          [&](std::byte* memory) { pack(value, input.port.dtype, input.reported.layout, memory); });
    }
    model_->evaluate(request_->get());
    Tensors results;
    for (const BoundPort& output : outputs_) {
      output.surface.read([&](const std::byte* memory) {
        results[output.port.name] =
            unpack(memory, output.reported.layout, output.port.dtype, output.port.shape);
      });
    }
    return results;
  }

 private:
  /// Gives each reported port a surface, and takes the port of that name out of `unbound`.
  std::vector<BoundPort> bind(const std::vector<ReportedPort>& reportedPorts,
                              std::vector<Port>& unbound, std::string_view role) const {
    std::vector<BoundPort> bound;
    for (const ReportedPort& reported : reportedPorts) {
      const auto port = std::ranges::find(unbound, reported.name, &Port::name);
      if (port == unbound.end()) {
        failDevice(model_->location(), "the loaded model has an unexpected {} '{}'", role,
                   reported.name);
      }
      requireSameTensor(reported, *port, model_->location());
      bound.push_back(
          {std::move(*port), reported,
           Surface(frameworks_.surfaces, frameworks_.foundation, reported.layout.bytes)});
      unbound.erase(port);
    }
    return bound;
  }

  // In this order, the program is unloaded before its request and surfaces are released.
  Frameworks frameworks_;
  std::vector<BoundPort> inputs_;
  std::vector<BoundPort> outputs_;
  std::optional<Retained> request_;
  std::optional<ClientModel> model_;
  std::mutex surfacesInUse_;
};

LoadedProgram::LoadedProgram(const std::filesystem::path& folder, std::vector<Port> inputs,
                             std::vector<Port> outputs)
    : impl_(std::make_unique<Impl>(folder, std::move(inputs), std::move(outputs))) {}

LoadedProgram::LoadedProgram(LoadedProgram&&) noexcept = default;
LoadedProgram& LoadedProgram::operator=(LoadedProgram&&) noexcept = default;
LoadedProgram::~LoadedProgram() = default;

Tensors LoadedProgram::run(const Tensors& values) const { return impl_->run(values); }

}  // namespace milane::ane
