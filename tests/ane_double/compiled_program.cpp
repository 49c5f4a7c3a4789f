#include "compiled_program.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include <fmt/ranges.h>

#include "faults.h"
#include "milane/read.h"
#include "refusals.h"
#include "target/sim/chip_arithmetic.h"

namespace milane::test {
namespace {

/// The items of a JSON array or object. MIL's names need no escaping.
using Items = std::vector<std::string>;

std::string joined(const Items& items) { return fmt::format("{}", fmt::join(items, ", ")); }

/// Appends the ports' symbols, and returns the indices that they get.
std::string addSymbols(const std::vector<DevicePort>& ports, Items& symbols) {
  Items indices;
  for (const DevicePort& port : ports) {
    indices.push_back(std::to_string(symbols.size()));
    symbols.push_back(fmt::format(R"("{}")", port.symbol()));
  }
  return joined(indices);
}

/// Backwards, since nothing promises that a place in such a list is a symbol index. An empty one is
/// left out.
std::string liveLists(const std::vector<DevicePort>& ports, std::string_view plainKey) {
  std::map<std::string_view, Items> lists;
  for (const DevicePort& port : ports) {
    Items& list = lists[port.isState()       ? "LiveStateList"
                        : port.isParameter() ? "LiveInputParamList"
                                             : plainKey];
    list.insert(list.begin(), port.describe());
  }
  std::string text;
  for (const auto& [key, list] : lists) text += fmt::format(R"(, "{}": [{}])", key, joined(list));
  return text;
}

}  // namespace

CompiledProgram::CompiledProgram(const std::filesystem::path& milFile) : program_(load(milFile)) {
  refuseAsAppleDoes(program_.module());
  // Ids need not follow the order of the names.
  for (const auto& function : llvm::reverse(program_.module().functions)) addProcedure(*function);
  attributes_ = describe();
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
  if (faultIs("port-order", "reversed")) {
    std::ranges::reverse(inputs.ports);
    std::ranges::reverse(outputs.ports);
  }

  Procedure& procedure = procedures_.emplace_back(function);
  procedure.inputs = std::move(inputs);
  procedure.outputs = std::move(outputs);
}

std::string CompiledProgram::describe() const {
  Items inputSymbols;
  Items outputSymbols;
  Items ids;
  Items procedures;
  Items statuses;
  for (const Procedure& procedure : procedures_) {
    const std::size_t id = ids.size();
    ids.push_back(fmt::format(R"("{}": {})", procedure.name, id));
    procedures.push_back(fmt::format(
        R"({{"ANEFModelProcedureID": {}, "ANEFModelInputSymbolIndexArray": [{}],
             "ANEFModelOutputSymbolIndexArray": [{}]}})",
        id, addSymbols(procedure.inputs.ports, inputSymbols),
        addSymbols(procedure.outputs.ports, outputSymbols)));
    statuses.insert(statuses.begin(),
                    fmt::format(R"({{"Name": "{}"{}{}}})", procedure.name,
                                liveLists(procedure.inputs.ports, "LiveInputList"),
                                liveLists(procedure.outputs.ports, "LiveOutputList")));
  }
  return fmt::format(
      R"({{"ANEFModelDescription": {{
             "kANEFModelInputSymbolsArrayKey": [{}], "kANEFModelOutputSymbolsArrayKey": [{}],
             "kANEFModelProcedureNameToIDMapKey": {{{}}}, "ANEFModelProcedures": [{}]}},
           "NetworkStatusList": [{}]}})",
      joined(inputSymbols), joined(outputSymbols), joined(ids), joined(procedures),
      joined(statuses));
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
  target::ChipArithmetic arithmetic(parseChip(fmt::format("h{}", playedGeneration())));
  const Tensors results = chosen.interpreter.run(values, arithmetic);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const DevicePort& port = chosen.outputs.ports[i];
    port.write(results.at(port.name()), targets[i]);
  }
  for (auto&& [port, memory] : llvm::zip(chosen.inputs.ports, sources)) {
    if (port.isState()) port.write(results.at(port.name()), memory);
  }
}

}  // namespace milane::test
