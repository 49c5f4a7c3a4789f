#include "tools/doctor/user_model.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "ir/clone.h"
#include "ir/ports.h"
#include "milane/read.h"
#include "passes/verify/seeded_inputs.h"
#include "runtime/compile/plan.h"
#include "support/diagnostics.h"
#include "support/json_writer.h"
#include "tools/doctor/comparison.h"
#include "tools/doctor/packages.h"
#include "tools/doctor/timing.h"
#include "tools/ports.h"

namespace milane::probing {
namespace {

bool isCompiledAlready(const Setting& setting) {
  return tools::isCompiledFolder(setting.model.path);
}

std::filesystem::path compiledFolderOf(const Setting& setting) {
  return isCompiledAlready(setting) ? setting.model.path : setting.scratch / "model.ane";
}

std::filesystem::path packageFolderOf(const Setting& setting) {
  return setting.scratch / "model.mlpackage";
}

/// The one function that was asked for.
Program sourceProgramOf(const Setting& setting) {
  const Program whole =
      load(setting.model.path, {.onWarning = ignoreWarning, .shapes = setting.model.shapes});
  return Program(ir::clone(whole.module(), &whole.module().function(setting.model.function)));
}

CompileOptions compileOptionsOf(const Setting& setting) {
  return {.target = setting.chip,
          .device = Device::cpu,
          .shapes = setting.model.shapes,
          .onWarning = ignoreWarning};
}

Model compiledModelOn(Device device, const Setting& setting) {
  const std::string function = isCompiledAlready(setting) ? setting.model.function : "";
  return Model::open(compiledFolderOf(setting), {.device = device,
                                                 .route = setting.route,
                                                 .function = function,
                                                 .onWarning = ignoreWarning,
                                                 .target = setting.chip})
      .select(function, setting.model.shapes);
}

struct Simulation {
  Tensors inputs{}, outputs{};
};

/// On the user's arrays, and seeded ones for the rest.
Simulation simulateCompiled(const Setting& setting) {
  const Model model = compiledModelOn(Device::sim, setting);
  const Tensors given = tools::loadInputs(model.inputs(), setting.model.inputs, ignoreWarning);
  Simulation simulation;
  simulation.inputs = passes::runOnSeededInputs(
      model.inputs(), given, passes::AbsentStates::zeros, {},
      [&](const Tensors& all) { simulation.outputs = model.run(all, ignoreWarning); });
  return simulation;
}

Outcome compileUserModel(const Setting& setting, bool&) {
  if (!isCompiledAlready(setting)) {
    compile(sourceProgramOf(setting), compileOptionsOf(setting)).save(compiledFolderOf(setting));
  }
  const Model model = compiledModelOn(Device::cpu, setting);
  const auto onAne = std::ranges::count(model.steps(), Device::ane, &Step::device);
  const auto onCpu = std::ssize(model.steps()) - onAne;
  return {
      .detail = fmt::format("{} and {}", countOf(onAne, "ANE step"), countOf(onCpu, "CPU step")),
      .figures = Json{{"ane_steps", onAne}, {"cpu_steps", onCpu}}.dump()};
}

Outcome compareUserModel(const Setting& setting, bool& didLoad) {
  const Simulation simulation = simulateCompiled(setting);
  const Model model = compiledModelOn(Device::ane, setting);
  didLoad = true;
  std::vector<Port> results = model.outputs();
  for (const Port& port : model.inputs()) {
    if (port.isState) results.push_back(port);
  }
  return compareOutputs(results, model.run(simulation.inputs, ignoreWarning), simulation.outputs);
}

Outcome timeUserModel(const Setting& setting, bool& didLoad) {
  const Model model = compiledModelOn(Device::ane, setting);
  didLoad = true;
  const Tensors given = tools::loadInputs(model.inputs(), setting.model.inputs, ignoreWarning);
  const Tensors inputs =
      passes::runOnSeededInputs(model.inputs(), given, passes::AbsentStates::zeros, {},
                                [&](const Tensors& all) { model.run(all, ignoreWarning); });
  return timeAgainstEstimate(model, inputs, compiledFolderOf(setting), setting);
}

/// Core ML may run any op on the CPU, so its bits are counted but not judged.
Outcome runUserPackage(const Setting& setting, bool& didLoad) {
  if (isCompiledAlready(setting)) {
    return {Verdict::skipped, "a package is made from a model, not from a compiled folder"};
  }
  const std::filesystem::path folder = packageFolderOf(setting);
  writeAsPackage(sourceProgramOf(setting), compileOptionsOf(setting), folder);
  const Tensors inputs = simulateCompiled(setting).inputs;
  const Model simulator = Model::open(
      folder, {.device = Device::sim, .onWarning = ignoreWarning, .target = setting.chip});
  const Tensors simulated = simulator.run(inputs, ignoreWarning);
  Outcome outcome =
      compareOutputs(simulator.outputs(), runPackage(folder, inputs, didLoad), simulated);
  outcome.verdict = Verdict::accepted;
  return outcome;
}

Outcome planUserPackage(const Setting& setting, bool&) {
  if (!std::filesystem::exists(packageFolderOf(setting))) {
    return {Verdict::skipped, "no package was written"};
  }
  return examinePlan(packageFolderOf(setting), setting.chip);
}

/// milane's own errors may quote the model or its inputs, so only their code is published.
template <Outcome (*attempt)(const Setting&, bool&)>
Outcome discreetly(const Setting& setting) {
  try {
    return outcomeOf([&](bool& didLoad) { return attempt(setting, didLoad); });
  } catch (const Error& error) {
    return {.verdict = Verdict::failed,
            .detail = fmt::format("milane reported [{}]", error.diagnostics().front().code),
            .aside = reasonOf(error)};
  }
}

}  // namespace

tools::DoctorModel checkedModel(const tools::DoctorModel& given, const WarningHandler& onWarning) {
  if (given.path.empty()) return given;
  tools::DoctorModel model = given;
  std::vector<Port> ports;
  Tensors arrays;
  if (tools::isCompiledFolder(given.path)) {
    const auto plans = runtime::Plans::read(given.path, onWarning, Checks::types);
    const std::size_t named = plans.find(given.function, given.shapes);
    arrays = tools::loadInputs(plans.all[named].inputs, given.inputs, onWarning);
    ports = plans.all[plans.findFor(named, arrays)].inputs;
    for (const Port& port : ports) model.shapes.emplace(port.name, port.shape);
  } else {
    const Program program =
        load(given.path, {.checks = Checks::types, .onWarning = onWarning, .shapes = given.shapes});
    ports = tools::inputsOf(program, given.function);
    arrays = tools::loadInputs(ports, given.inputs, onWarning);
    for (const Port& port : ports) {
      if (arrays.contains(port.name) && std::ranges::count(port.shape, unknownSize) > 0)
        model.shapes.emplace(port.name, arrays.at(port.name).shape());
    }
  }
  std::erase_if(ports, [&](const Port& port) { return !arrays.contains(port.name); });
  ir::conformInputs(ports, arrays, Location::inFile(given.inputs));
  model.path = std::filesystem::absolute(given.path);
  if (!given.inputs.empty()) model.inputs = std::filesystem::absolute(given.inputs);
  return model;
}

std::vector<Examination> modelExaminations() {
  return {
      {"model-compile", "Does milane compile it?", discreetly<compileUserModel>},
      {"model-outputs",
       "Does the chip give the simulator's bits?",
       discreetly<compareUserModel>,
       {.ifRefused = "milane's rules missed something in this model. Please report it.",
        .ifWrong = "Some ops are not simulated exactly. `milane doctor` shows which."},
       "model-compile"},
      {"model-time", "How long does a run take?", discreetly<timeUserModel>, {}, "model-outputs"},
      {"model-package",
       "Does Core ML load and run it as a package?",
       discreetly<runUserPackage>,
       {},
       "model-compile"},
      {"model-plan",
       "Does Core ML place its ops as `check --route coreml` predicts?",
       discreetly<planUserPackage>,
       {.ifWrong = "Core ML also weighs costs, so it may keep on the CPU what the ANE could run."},
       "model-compile"}};
}

}  // namespace milane::probing
