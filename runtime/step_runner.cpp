#include "runtime/step_runner.h"

#include "ir/ports.h"

namespace milane::runtime {

StepRunner::StepRunner(const ir::Function& function)
    : function_(&function),
      inputs_(ir::inputPorts(function)),
      device_(std::in_place_type<ir::Interpreter>, function) {}

StepRunner::StepRunner(const ir::Function& function, const std::filesystem::path& folder)
    : function_(&function),
      inputs_(ir::inputPorts(function)),
      device_(std::in_place_type<ane::LoadedProgram>, folder, inputs_, ir::outputPorts(function)) {}

void StepRunner::run(Tensors& values, OverflowWatch& watch) const {
  Tensors results;
  if (const auto* program = std::get_if<ane::LoadedProgram>(&device_)) {
    results = program->run(values);  // It converts as it packs.
  } else {
    Tensors inputs;
    for (const ir::Value& port : function_->body.params()) {
      const Tensor& given = values.at(port.name);
      watch.input(port, given, inputs[port.name] = given.to(port.dtype()));
    }
    results = std::get<ir::Interpreter>(device_).run(
        inputs, watch.isOn() ? std::ref(watch) : ir::Interpreter::Observer());
  }
  for (auto& [name, tensor] : results) values[name] = std::move(tensor);
}

}  // namespace milane::runtime
