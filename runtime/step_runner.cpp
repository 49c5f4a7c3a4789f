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
  hasHalves_ = std::ranges::count(inputs_, fp16, &Port::dtype) > 0;
  function.body.walk([&](const ir::Operation& op) {
    for (const ir::Value& result : op.results()) hasHalves_ |= result.dtype() == fp16;
  });
}

StepRunner::StepRunner(const ir::Function& function, const std::filesystem::path& folder,
                       Route route)
    : inputs_(ir::inputPorts(function)),
      results_(ir::outputPorts(function)),
      device_(std::in_place_type<ane::LoadedProgram>, folder, inputs_, results_, route) {}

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
