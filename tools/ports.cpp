#include "tools/ports.h"

#include <algorithm>

#include "codegen/folder/manifest.h"
#include "ir/ports.h"
#include "support/diagnostics.h"

namespace milane::tools {

bool isCompiledFolder(const std::filesystem::path& path) { return codegen::isCompiledFolder(path); }

std::vector<Port> inputsOf(const Program& program, std::string_view function) {
  return ir::inputPorts(program.module().function(function));
}

std::vector<Port> outputsOf(const Program& program, std::string_view function) {
  return ir::outputPorts(program.module().function(function));
}

Tensors takenInputs(std::span<const Port> inputs, Tensors arrays, const std::filesystem::path& file,
                    const WarningHandler& onWarning) {
  Diagnostics diagnostics;
  std::erase_if(arrays, [&](const auto& array) {
    if (std::ranges::count(inputs, array.first, &Port::name) > 0) return false;
    diagnostics.warning(Location::inFile(file), Code::badInput,
                        "the model has no input '{}'; it is ignored", array.first);
    return true;
  });
  diagnostics.flush(onWarning);
  return arrays;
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
