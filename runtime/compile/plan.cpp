#include "runtime/compile/plan.h"

#include <map>

#include <fmt/ranges.h>

#include "codegen/folder/manifest.h"
#include "codegen/folder/model_folder.h"
#include "ir/clone.h"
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

/// `shapeOf` gives null for an input whose shape is open.
bool takes(const Plan& plan, llvm::function_ref<const Shape*(const std::string&)> shapeOf) {
  return llvm::all_of(plan.inputs, [&](const Port& port) {
    const Shape* shape = shapeOf(port.name);
    return !shape || compatible(port.shape, *shape);
  });
}

std::string textOf(std::string_view input, const Shape& shape) {
  return fmt::format("{}={}", input, fmt::join(shape, "x"));
}

std::string distinguishingShapes(const Plan& plan, const std::vector<Plan>& all) {
  std::vector<std::string> texts;
  for (const Port& port : plan.inputs) {
    const auto differs = [&](const Plan& other) {
      return other.function == plan.function && !llvm::is_contained(other.inputs, port);
    };
    if (llvm::any_of(all, differs)) texts.push_back(textOf(port.name, port.shape));
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

}  // namespace

Plan Plan::withInterfaceOf(const Function& function) {
  Plan plan;
  plan.function = function.name;
  plan.inputs = inputPorts(function);
  plan.outputs = outputPorts(function);
  plan.location = function.location;
  return plan;
}

Plan Plan::asWritten(const Program& program, const Function& function) {
  const Module& module = program.module();
  const bool isReady = module.isVerified && module.functions.size() == 1;
  const Program step = isReady ? program : Program(passes::workingCopy(program, &function));
  Plan plan = withInterfaceOf(step.module().function());
  plan.steps.push_back({Device::cpu, step});
  return plan;
}

Functions Functions::of(const Module& module, std::string_view name) {
  if (!name.empty() || module.joined || module.functions.size() == 1)
    return {{&module.function(name)}};
  Functions functions;
  for (const auto& function : module.functions) functions.all.push_back(function.get());
  const std::string& own = module.origin.defaultFunction;
  const auto chosen = std::ranges::find(functions.all, own.empty() ? "main" : own, &Function::name);
  functions.hasDefault = chosen != functions.all.end();
  if (functions.hasDefault) std::rotate(functions.all.begin(), chosen, chosen + 1);
  return functions;
}

Plans Plans::asWritten(const Program& program, std::string_view function) {
  const Functions functions = Functions::of(program.module(), function);
  Plans plans{
      .all = {}, .hasDefault = functions.hasDefault, .sources = program.module().origin.files};
  for (const Function* each : functions.all) plans.all.push_back(Plan::asWritten(program, *each));
  return plans;
}

Plans Plans::read(const std::filesystem::path& compiledFolder, const WarningHandler& onWarning,
                  Checks checks) {
  codegen::Manifest manifest = codegen::readManifest(compiledFolder);
  const std::filesystem::path file = compiledFolder / codegen::manifestFileName;
  const Location location = Location::inFile(file);
  Chip target{};
  try {
    target = parseChip(manifest.target);
  } catch (const Error& error) {
    fail(location, Code::badManifest, "{}", error.diagnostics().front().message);
  }
  Plans plans{{}, manifest.hasDefault, std::move(manifest.metadata), {absolute(file)}};
  for (auto& [name, inputs, outputs, steps, nextStates] : manifest.functions) {
    Plan& plan = plans.all.emplace_back(Plan{name,
                                             std::move(inputs),
                                             std::move(outputs),
                                             {},
                                             std::move(nextStates),
                                             target,
                                             {},
                                             location});
    for (const codegen::ManifestStep& step : steps) {
      const Program program = load(step.path, {.checks = checks, .onWarning = onWarning});
      plan.steps.push_back({step.onAne ? Device::ane : Device::cpu, program});
      plan.stepFolders.push_back(step.path);
      llvm::append_range(plans.sources, program.module().origin.files);
      plans.sources.push_back(absolute(step.path).concat(".hwx"));
    }
    checkWiring(plan);
  }
  return plans;
}

std::size_t Plans::find(std::string_view function, const InputShapes& shapes) const {
  // A folder of version 1 does not know the name of its function.
  const bool isDefault =
      function.empty() || (function == "main" && all.size() == 1 && all.front().target);
  const std::string_view name = isDefault && hasDefault ? all.front().function : function;
  const auto shapeOf = [&](const std::string& input) {
    return shapes.contains(input) ? &shapes.at(input) : nullptr;
  };
  std::vector<std::string_view> names;
  for (const Plan& plan : all) {
    const auto isInput = [&](const auto& shape) {
      return std::ranges::count(plan.inputs, shape.first, &Port::name) > 0;
    };
    if (plan.function == name && llvm::all_of(shapes, isInput) && takes(plan, shapeOf))
      return &plan - all.data();
    if (names.empty() || names.back() != plan.function) names.push_back(plan.function);
  }
  const Location& location = all.front().location;
  if (!llvm::is_contained(names, name)) failUnknownFunction(name, names, location);
  std::vector<std::string> given, held;
  for (const auto& [input, shape] : shapes) given.push_back(textOf(input, shape));
  for (const Plan& plan : all) {
    if (plan.function == name) held.push_back(distinguishingShapes(plan, all));
  }
  Diagnostic error = makeError(location, Code::badInput, "'{}' was not compiled for {}", name,
                               fmt::join(given, ", "));
  if (held.size() > 1) error.message += fmt::format("; it takes {}", fmt::join(held, "; or "));
  error.fix = "compile the model with --shape for other sizes";
  fail(std::move(error));
}

std::size_t Plans::findFor(std::size_t current, const Tensors& inputs) const {
  const auto shapeOf = [&](const std::string& input) {
    return inputs.contains(input) ? &inputs.at(input).shape() : nullptr;
  };
  const std::string& function = all[current].function;
  if (takes(all[current], shapeOf) || std::ranges::count(all, function, &Plan::function) == 1)
    return current;
  InputShapes shapes;
  for (const Port& port : all[current].inputs) {
    if (const Shape* shape = shapeOf(port.name)) shapes[port.name] = *shape;
  }
  return find(function, shapes);
}

void Plans::save(const std::filesystem::path& folder) const {
  const Plan& first = all.front();
  if (!first.target) {
    const std::shared_ptr<Module> whole = clone(first.steps.front().program.module());
    for (const Plan& other : llvm::drop_begin(all)) {
      whole->functions.push_back(
          std::move(clone(other.steps.front().program.module())->functions.front()));
    }
    return milane::save(Program(whole), folder);
  }
  codegen::Manifest manifest{std::string(toString(*first.target)), {}, hasDefault, metadata};
  for (const Plan& plan : all) {
    manifest.functions.push_back({plan.function, plan.inputs, plan.outputs, {}, plan.nextStates});
    for (const Step& step : plan.steps) {
      manifest.functions.back().steps.push_back(
          {step.device == Device::ane, &step.program.module()});
    }
  }
  codegen::saveCompiled(manifest, sources, folder);
}

std::string titleOf(const Plan& plan, const std::vector<Plan>& all) {
  const std::string shapes = distinguishingShapes(plan, all);
  return fmt::format("Function {}{}{}", plan.function, shapes.empty() ? "" : ", ", shapes);
}

}  // namespace milane::runtime
