#include "runtime/step_runner.h"

#include <algorithm>

#include "ir/ports.h"

namespace milane::runtime {

StepRunner::StepRunner(const ir::Function& function)
    : body_(&function.body),
      inputs_(ir::inputPorts(function)),
      results_(ir::outputPorts(function)),
      device_(std::in_place_type<ir::Interpreter>, function) {
  std::ranges::copy_if(inputs_, std::back_inserter(results_), &Port::isState);
}

StepRunner::StepRunner(const ir::Function& function, const std::filesystem::path& folder)
    : inputs_(ir::inputPorts(function)),
      results_(ir::outputPorts(function)),
      device_(std::in_place_type<ane::LoadedProgram>, folder, inputs_, results_) {}

Tensors StepRunner::interpret(const Tensors& inputs,
                              const ir::Interpreter::Observer& observe) const {
  return std::get<ir::Interpreter>(device_).run(inputs, observe);
}

const ir::Value& StepRunner::parameter(std::string_view name) const {
  const auto params = body_->params();
  return *std::find_if(params.begin(), params.end(),
                       [&](const ir::Value& param) { return param.name == name; });
}

}  // namespace milane::runtime
