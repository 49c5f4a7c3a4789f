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

void StepRunner::run(Tensors& values, const ane::LoadedProgram::Feedback* feedback,
                     OverflowWatch* watch) const {
  Tensors results;
  if (program()) {
    results = program()->run(values, feedback);  // It converts as it packs.
  } else {
    Tensors inputs;
    for (const ir::Value& port : function_->body.params()) {
      const Tensor& given = values.at(port.name);
      const Tensor& converted = inputs[port.name] = given.to(port.dtype());
      if (watch) watch->input(port, given, converted);
    }
    results = std::get<ir::Interpreter>(device_).run(
        inputs, watch && watch->isOn() ? std::ref(*watch) : ir::Interpreter::Observer());
  }
  for (auto& [name, tensor] : results) values[name] = std::move(tensor);
}

}  // namespace milane::runtime
