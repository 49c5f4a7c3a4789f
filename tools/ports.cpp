#include "tools/ports.h"

#include <algorithm>

#include <llvm/ADT/StringSet.h>

#include "codegen/folder/manifest.h"
#include "grammar/onnx/reader.h"
#include "ir/ports.h"
#include "milane/npz.h"
#include "milane/read.h"
#include "runtime/model_impl.h"
#include "support/diagnostics.h"

namespace milane::tools {

bool isCompiledFolder(const std::filesystem::path& path) { return codegen::isCompiledFolder(path); }

std::vector<Port> inputsOf(const Program& program, std::string_view function) {
  return ir::inputPorts(program.module().function(function));
}

std::vector<Port> outputsOf(const Program& program, std::string_view function) {
  return ir::outputPorts(program.module().function(function));
}

std::vector<Port> allInputsOf(const Program& program) {
  std::vector<Port> ports;
  for (const auto& function : program.module().functions) {
    llvm::append_range(ports, ir::inputPorts(*function));
  }
  return ports;
}

Tensors loadInputs(std::span<const Port> inputs, const std::filesystem::path& file,
                   const WarningHandler& onWarning) {
  if (file.empty()) return {};
  llvm::StringSet<> names;
  for (const Port& port : inputs) names.insert(port.name);
  Diagnostics diagnostics;
  Tensors arrays = loadNpz(file, [&](std::string_view name) {
    if (names.contains(name)) return true;
    diagnostics.warning(Location::inFile(file), Code::badInput,
                        "the model has no input '{}'; it is ignored", name);
    return false;
  });
  diagnostics.flush(onWarning);
  return arrays;
}

std::pair<Program, Tensors> loadWithInputs(const std::filesystem::path& model,
                                           std::string_view function,
                                           const std::filesystem::path& inputs,
                                           const WarningHandler& onWarning) {
  if (!grammar::isOnnx(model)) {
    const Program program = load(model, {.onWarning = onWarning});
    return {program, loadInputs(inputsOf(program, function), inputs, onWarning)};
  }
  Tensors arrays;
  const Program program(grammar::readOnnx(model, [&](std::span<const Port> ports) {
    arrays = loadInputs(ports, inputs, onWarning);
    InputShapes shapes;
    for (const auto& [name, array] : arrays) shapes[name] = array.shape();
    return shapes;
  }));
  return {program, std::move(arrays)};
}

const Sources& sourcesOf(const Model& model) {
  return runtime::ModelAccess::plansOf(model).sources;
}

InputShapes flexibleShapes(const Program& program, std::string_view function,
                           const Tensors& arrays) {
  const ir::Function& chosen = program.module().function(function);
  const std::vector<Port> ports = ir::inputPorts(chosen);
  if (std::ranges::all_of(ports, ir::isStatic, &Port::shape)) return {};
  const Tensors inputs = ir::conformInputs(ports, arrays, chosen.location);
  InputShapes shapes;
  for (const Port& port : ports) {
    if (!ir::isStatic(port.shape)) shapes[port.name] = inputs.at(port.name).shape();
  }
  return shapes;
}

}  // namespace milane::tools
