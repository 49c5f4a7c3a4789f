#include "runtime/compile/plan.h"

#include <map>

#include "codegen/folder/manifest.h"
#include "codegen/folder/model_folder.h"
#include "ir/ports.h"
#include "ir/schema/op_def.h"
#include "milane/read.h"
#include "milane/write.h"
#include "passes/pass_manager.h"

namespace milane::runtime {
namespace {

using namespace ir;

/// A compiled folder is the user's to edit or damage, so its wiring is checked before any run.
void checkWiring(const Plan& plan) {
  std::map<std::string, Port> available;
  const auto offer = [&](const std::vector<Port>& ports) {
    for (const Port& port : ports) available[port.name] = port;
  };
  const auto require = [&](const std::vector<Port>& ports, std::string_view user) {
    for (const Port& port : ports) {
      const auto source = available.find(port.name);
      if (source == available.end()) {
        fail(plan.location, Code::badManifest,
             "{} needs '{}', which no input or earlier step gives", user, port.name);
      }
      const Port& given = source->second;
      const bool converts = floats.contains(given.dtype) && floats.contains(port.dtype);
      if (!compatible(given.shape, port.shape) || (given.dtype != port.dtype && !converts)) {
        fail(plan.location, Code::badManifest, "{} needs '{}' as {}, but it is {}", user, port.name,
             Type(port.dtype, port.shape), Type(given.dtype, given.shape));
      }
    }
  };
  offer(plan.inputs);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Function& function = plan.steps[i].program.module().function();
    require(inputPorts(function), fmt::format("step {}", i));
    offer(outputPorts(function));
  }
  require(plan.outputs, "the list of outputs");
  for (Port state : plan.inputs) {
    const auto next = plan.nextStates.find(state.name);
    if (next == plan.nextStates.end()) continue;
    state.name = next->second;
    require({state}, fmt::format("the state '{}'", next->first));
  }
}

}  // namespace

Plan Plan::withInterfaceOf(const Module& module) {
  const Function& function = module.function();
  Plan plan;
  plan.inputs = inputPorts(function);
  plan.outputs = outputPorts(function);
  plan.sources = module.origin.files;
  plan.location = function.location;
  return plan;
}

Plan Plan::asWritten(const Program& program, const std::string& function) {
  const Module& module = program.module();
  const Function& chosen = module.function(function);
  const bool isReady = module.isVerified && module.functions.size() == 1;
  const Program step = isReady ? program : Program(passes::workingCopy(program, &chosen));
  Plan plan = withInterfaceOf(step.module());
  plan.steps.push_back({Device::cpu, step});
  return plan;
}

Plan Plan::read(const std::filesystem::path& compiledFolder, const WarningHandler& onWarning,
                Checks checks) {
  codegen::Manifest manifest = codegen::readManifest(compiledFolder);
  Plan plan;
  plan.inputs = std::move(manifest.inputs);
  plan.outputs = std::move(manifest.outputs);
  plan.nextStates = std::move(manifest.nextStates);
  plan.sources = {absolute(compiledFolder / codegen::manifestFileName)};
  plan.location = Location::inFile(compiledFolder / codegen::manifestFileName);
  try {
    plan.target = parseChip(manifest.target);
  } catch (const Error& error) {
    fail(plan.location, Code::badManifest, "{}", error.diagnostics().front().message);
  }
  for (const auto& [onAne, path] : manifest.steps) {
    plan.steps.push_back({onAne ? Device::ane : Device::cpu,
                          load(path, {.checks = checks, .onWarning = onWarning})});
    plan.stepFolders.push_back(path);
    llvm::append_range(plan.sources, plan.steps.back().program.module().origin.files);
    plan.sources.push_back(absolute(path).concat(".hwx"));
  }
  checkWiring(plan);
  return plan;
}

void Plan::save(const std::filesystem::path& folder) const {
  if (!target) return milane::save(steps.front().program, folder);
  codegen::CompiledModel model{
      std::string(toString(*target)), inputs, outputs, {}, sources, nextStates};
  for (const Step& step : steps) {
    const auto held = std::make_shared<Program>(step.program);
    model.steps.push_back({step.device == Device::ane, {held, &held->module()}});
  }
  codegen::saveCompiled(model, folder);
}

}  // namespace milane::runtime
