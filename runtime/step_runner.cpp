#include "runtime/step_runner.h"

#include "ir/ports.h"

namespace milane::runtime {

StepRunner::StepRunner(const ir::Function& function)
    : inputs_(ir::inputPorts(function)), device_(std::in_place_type<ir::Interpreter>, function) {}

StepRunner::StepRunner(const ir::Function& function, const std::filesystem::path& folder,
                       Route route)
    : inputs_(ir::inputPorts(function)),
      device_(std::in_place_type<ane::LoadedProgram>, folder, inputs_, ir::outputPorts(function),
              route) {}

void StepRunner::run(Tensors& values, const ane::LoadedProgram::Feedback* feedback) const {
  Tensors results;
  if (program()) {
    results = program()->run(values, feedback);  // It converts as it packs.
  } else {
    Tensors inputs;
    for (const Port& port : inputs_) inputs[port.name] = values.at(port.name).to(port.dtype);
    results = std::get<ir::Interpreter>(device_).run(inputs);
  }
  for (auto& [name, tensor] : results) values[name] = std::move(tensor);
}

}  // namespace milane::runtime
