#include "runtime/step_runner.h"

#include <algorithm>

#include "ir/build_info.h"
#include "ir/ports.h"
#include "passes/cpu_form.h"
#include "target/sim/chip_arithmetic.h"

namespace milane::runtime {
namespace {

class DoubtingArithmetic : public target::ChipArithmetic {
 public:
  DoubtingArithmetic(Chip chip, const WarningHandler& onDoubt)
      : ChipArithmetic(chip), onDoubt_(onDoubt) {}

  ir::Data evaluate(ir::Call& call) override {
    ir::Data results = ChipArithmetic::evaluate(call);
    if (hasDoubted_ || call.op().resultCount() == 0 || call.op().result()->dtype() != fp16)
      return results;
    if (const std::optional<Diagnostic> doubt = target::innerOverflowOf(call)) {
      hasDoubted_ = true;
      deliver(*doubt, onDoubt_);
    }
    return results;
  }

 private:
  const WarningHandler& onDoubt_;
  bool hasDoubted_ = false;
};

}  // namespace

StepRunner::StepRunner(const ir::Module& module, std::optional<Chip> simulated)
    : form_(simulated ? passes::withChainsJoined(module) : passes::cpuForm(module)),
      simulated_(simulated),
      inputs_(ir::inputPorts(module.function())),
      results_(ir::outputPorts(module.function())),
      device_(std::in_place_type<ir::Interpreter>, (form_ ? *form_ : module).function(),
              integersOf(module)) {
  std::ranges::copy_if(inputs_, std::back_inserter(results_), &Port::isState);
  hasHalves_ = std::ranges::count(inputs_, fp16, &Port::dtype) > 0;
  const ir::Block& body = (form_ ? *form_ : module).function().body;
  for (const ir::Value& input : body.params()) parameters_[input.name] = &input;
  for (const ir::Operand& output : body.outputs()) outputs_[output.param] = output.value();
  body.walk([&](const ir::Operation& op) {
    for (const ir::Value& result : op.results()) hasHalves_ |= result.dtype() == fp16;
  });
}

StepRunner::StepRunner(const ir::Function& function, const std::string& name,
                       std::shared_ptr<const ane::DeviceProgram> program)
    : inputs_(ir::inputPorts(function)),
      results_(ir::outputPorts(function)),
      device_(std::in_place_type<ane::LoadedProgram>, std::move(program), name, inputs_, results_) {
}

StepRunner::StepRunner(const ir::Function& function, const std::string& name,
                       const coreml::Package& package,
                       std::optional<coreml::ComputePlan> computePlan)
    : inputs_(ir::inputPorts(function)),
      results_(ir::outputPorts(function)),
      device_(std::in_place_type<coreml::LoadedFunction>, package, name, inputs_, results_),
      computePlan_(std::move(computePlan)) {}

Tensors StepRunner::interpret(const Tensors& inputs, const ir::Interpreter::Observer& observe,
                              const WarningHandler& onDoubt) const {
  const auto& interpreter = std::get<ir::Interpreter>(device_);
  if (!simulated_) return interpreter.run(inputs, observe);
  DoubtingArithmetic arithmetic(*simulated_, onDoubt);
  return interpreter.run(inputs, arithmetic, observe);
}

}  // namespace milane::runtime
