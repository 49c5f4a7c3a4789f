#include "ir/ports.h"

#include <algorithm>

#include <llvm/ADT/StringSet.h>

#include "ir/tensor/elements.h"
#include "support/diagnostics.h"

namespace milane::ir {
namespace {

std::string describe(std::span<const Port> ports) {
  if (ports.empty()) return "the model takes no inputs";
  std::string text = "the model takes ";
  for (const Port& port : ports) {
    text += fmt::format("{}{}: {} {}{}", &port == ports.data() ? "" : ", ", port.name, port.dtype,
                        shapeText(port.shape), port.isState ? " (a state, optional)" : "");
  }
  return text;
}

/// Why `tensor` cannot feed `port`; empty if it can.
std::string mismatch(const Port& port, const Tensor& tensor) {
  if (!compatible(tensor.shape(), port.shape)) {
    return fmt::format("has shape {}, but must have shape {}", shapeText(tensor.shape()),
                       shapeText(port.shape));
  }
  if ((tensor.dtype() == DType::string) != (port.dtype == DType::string)) {
    return fmt::format("is {}, but must be {}", tensor.dtype(), port.dtype);
  }
  const auto misfit = firstMisfit(tensor, port.dtype);
  return misfit ? fmt::format("must be {}, which cannot hold its value {}", port.dtype, *misfit)
                : "";
}

}  // namespace

std::vector<Port> inputPorts(const Function& function) {
  std::vector<Port> ports;
  for (const Value& input : function.body.params()) {
    ports.push_back(
        {input.name, input.dtype(), input.shape(), input.type.kind() == TypeKind::state});
  }
  std::ranges::sort(ports, {}, &Port::name);
  return ports;
}

std::vector<Port> outputPorts(const Function& function) {
  std::vector<Port> ports;
  llvm::StringSet<> seen;
  for (const Operand& output : function.body.outputs()) {
    if (!seen.insert(output.param).second) continue;
    ports.push_back({output.param, output.value()->dtype(), output.value()->shape()});
  }
  return ports;
}

Tensors conformInputs(std::span<const Port> ports, const Tensors& given, const Location& location) {
  std::vector<Diagnostic> problems;
  const auto report = [&](std::string_view name, std::string_view problem) {
    problems.push_back(makeError(location, Code::badInput, "input '{}' {}", name, problem));
  };
  Tensors inputs;
  for (const Port& port : ports) {
    const auto entry = given.find(port.name);
    if (entry == given.end() && port.isState && isStatic(port.shape)) {
      inputs[port.name] = Tensor::zeros(port.dtype, port.shape);
    } else if (entry == given.end()) {
      report(port.name, "is missing");
    } else if (const std::string problem = mismatch(port, entry->second); !problem.empty()) {
      report(port.name, problem);
    } else {
      inputs[port.name] = entry->second.to(port.dtype);
    }
  }
  for (const auto& [name, tensor] : given) {
    if (!inputs.contains(name) && std::ranges::count(ports, name, &Port::name) == 0) {
      report(name, "is not one that the model has");
    }
  }
  if (problems.empty()) return inputs;
  problems.back().fix = describe(ports);
  throw Error(std::move(problems));
}

}  // namespace milane::ir
