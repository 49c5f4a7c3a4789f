#include "compiled_program.h"

#include <algorithm>
#include <stdexcept>

#include <llvm/Support/FormatVariadic.h>

#include "milane/read.h"
#include "refusals.h"

namespace milane::test {

using llvm::json::Array;
using llvm::json::Object;

CompiledProgram::CompiledProgram(const std::filesystem::path& milFile) : program_(load(milFile)) {
  refuseAsAppleDoes(program_.module());
  for (const auto& function : program_.module().functions) addProcedure(*function);
  attributes_ = llvm::formatv("{0}", describe());
}

void CompiledProgram::addProcedure(const ir::Function& function) {
  Side inputs;
  Side outputs;
  if (!procedures_.empty()) {
    inputs.firstSymbol = procedures_.back().inputs.endSymbol();
    outputs.firstSymbol = procedures_.back().outputs.endSymbol();
  }
  for (const ir::Value& input : function.body.params()) {
    inputs.ports.emplace_back(input.name, input.name, input.type);
  }
  for (const ir::Operand& output : function.body.outputs()) {
    if (std::ranges::count(outputs.ports, output.param, &DevicePort::name) != 0) continue;
    outputs.ports.emplace_back(output.param, output.param + "@output", output.value()->type);
  }
  std::ranges::sort(inputs.ports, {}, &DevicePort::symbol);
  std::ranges::sort(outputs.ports, {}, &DevicePort::symbol);

  Procedure& procedure = procedures_.emplace_back(function);
  procedure.inputs = std::move(inputs);
  procedure.outputs = std::move(outputs);
}

llvm::json::Value CompiledProgram::describe() const {
  Array inputSymbols;
  Array outputSymbols;
  Object ids;
  Array procedures;
  Array statuses;
  for (const Procedure& procedure : procedures_) {
    const auto id = static_cast<std::int64_t>(procedures.size());
    Object entry{{"ANEFModelProcedureID", id}};
    Object status{{"Name", procedure.name}};
    const auto add = [&](const Side& side, const std::string& role, Array& symbols) {
      Array indices;
      Array tensors;
      for (const DevicePort& port : side.ports) {
        indices.push_back(static_cast<std::int64_t>(symbols.size()));
        symbols.push_back(port.symbol());
        // Backwards, since nothing promises that a place in this list is a symbol index.
        tensors.insert(tensors.begin(), port.describe());
      }
      entry["ANEFModel" + role + "SymbolIndexArray"] = std::move(indices);
      status["Live" + role + "List"] = std::move(tensors);
    };
    add(procedure.inputs, "Input", inputSymbols);
    add(procedure.outputs, "Output", outputSymbols);
    ids[procedure.name] = id;
    procedures.push_back(std::move(entry));
    statuses.push_back(std::move(status));
  }
  Object description{{"kANEFModelInputSymbolsArrayKey", std::move(inputSymbols)},
                     {"kANEFModelOutputSymbolsArrayKey", std::move(outputSymbols)},
                     {"kANEFModelProcedureNameToIDMapKey", std::move(ids)},
                     {"ANEFModelProcedures", std::move(procedures)}};
  return Object{{"ANEFModelDescription", std::move(description)},
                {"NetworkStatusList", std::move(statuses)}};
}

std::vector<std::byte*> CompiledProgram::Side::match(std::span<const DaemonBuffer> buffers) const {
  if (buffers.size() != ports.size()) {
    throw std::runtime_error(fmt::format("{} surfaces for {} ports", buffers.size(), ports.size()));
  }
  std::vector<std::byte*> memory;
  for (const DevicePort& port : ports) {
    const auto buffer =
        std::ranges::find(buffers, firstSymbol + std::ssize(memory), &DaemonBuffer::symbol);
    if (buffer == buffers.end() || buffer->size < port.size()) {
      throw std::runtime_error(
          fmt::format("'{}' needs a surface of {} bytes", port.symbol(), port.size()));
    }
    memory.push_back(static_cast<std::byte*>(buffer->bytes));
  }
  return memory;
}

void CompiledProgram::evaluate(long procedure, std::span<const DaemonBuffer> inputs,
                               std::span<const DaemonBuffer> outputs) const {
  const Procedure& chosen = procedures_.at(procedure);
  const std::vector<std::byte*> sources = chosen.inputs.match(inputs);
  const std::vector<std::byte*> targets = chosen.outputs.match(outputs);
  Tensors values;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const DevicePort& port = chosen.inputs.ports[i];
    values[port.name()] = port.read(sources[i]);
  }
  const Tensors results = chosen.interpreter.run(values);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const DevicePort& port = chosen.outputs.ports[i];
    port.write(results.at(port.name()), targets[i]);
  }
}

}  // namespace milane::test
