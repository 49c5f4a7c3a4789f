// One step of a model, ready to run on its device.
#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include <llvm/ADT/StringMap.h>

#include "ir/eval/interpreter.h"
#include "runtime/ane/loaded_program.h"
#include "runtime/coreml/predictor.h"

namespace milane::runtime {

class StepRunner {
 public:
  /// On the CPU, with the arithmetic of a chip if one is given. `module` has one function, and
  /// must outlive this.
  StepRunner(const ir::Module& module, std::optional<Chip> simulated);
  /// On the Neural Engine, by a direct route. `function` is the procedure `name` of `program`.
  StepRunner(const ir::Function& function, const std::string& name,
             std::shared_ptr<const ane::DeviceProgram> program);
  /// The same through Core ML.
  StepRunner(const ir::Function& function, const std::string& name, const coreml::Package& package,
             std::optional<coreml::ComputePlan> computePlan);

  const std::vector<Port>& inputs() const { return inputs_; }
  /// The outputs, and on the CPU then the states.
  const std::vector<Port>& results() const { return results_; }

  /// Null unless it takes a direct route.
  const ane::LoadedProgram* program() const { return std::get_if<ane::LoadedProgram>(&device_); }
  /// Null unless it runs through Core ML.
  const coreml::LoadedFunction* coreMl() const {
    return std::get_if<coreml::LoadedFunction>(&device_);
  }
  /// Where Core ML runs its ops, if it tells.
  const std::optional<coreml::ComputePlan>& computePlan() const { return computePlan_; }
  /// Only on the CPU. `onDoubt` hears of the first place where the simulator may be too forgiving.
  Tensors interpret(const Tensors& inputs, const ir::Interpreter::Observer& observe,
                    const WarningHandler& onDoubt) const;
  /// Only on the CPU: some value is fp16, and so might overflow.
  bool hasHalves() const { return hasHalves_; }
  /// Only on the CPU: the value that one of `inputs` is.
  const ir::Value& parameter(std::string_view name) const { return *parameters_.lookup(name); }
  /// Only on the CPU: the value that one of `results` is; null for a state.
  const ir::Value* result(std::string_view name) const { return outputs_.lookup(name); }

 private:
  /// What runs in the place of the module, if anything does.
  std::unique_ptr<const ir::Module> form_;
  llvm::StringMap<const ir::Value*> parameters_, outputs_;
  std::optional<Chip> simulated_;
  bool hasHalves_ = false;
  std::vector<Port> inputs_, results_;
  std::variant<ir::Interpreter, ane::LoadedProgram, coreml::LoadedFunction> device_;
  std::optional<coreml::ComputePlan> computePlan_;
};

}  // namespace milane::runtime
