// Writes the compiled folder. manifest_reader.cpp reads it.
#include "codegen/folder/manifest.h"

#include <fmt/ranges.h>
#include <llvm/ADT/StringMap.h>

#include "codegen/folder/model_folder.h"
#include "support/files/output_file.h"
#include "target/port_layout.h"
#include "support/json.h"
#include "ir/ports.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;
using Layouts = llvm::StringMap<PortLayout>;

/// By port name.
Layouts layoutsOf(const ir::Function& function) {
  Layouts layouts;
  for (const ir::Value& input : function.body.params())
    layouts[input.name] = portLayout(input.type);
  for (const ir::Operand& output : function.body.outputs()) {
    layouts[output.param] = portLayout(output.value()->type);
  }
  return layouts;
}

/// An array or object, as `brackets` says, that starts each item on a line of its own.
std::string block(std::string_view brackets, const Lines& items) {
  std::string text(1, brackets.front());
  for (const std::string& item : items) {
    text += &item == items.data() ? "\n  " : ",\n  ";
    for (const char character : item)
      text.append(1, character).append(character == '\n' ? "  " : "");
  }
  return text + (items.empty() ? "" : "\n") + brackets.back();
}

std::string layoutText(const PortLayout& layout) {
  return fmt::format(R"({{"batches": {}, "channels": {}, "depth": {}, "height": {}, "width": {}, )"
                     R"("batchStride": {}, "planeStride": {}, "depthStride": {}, "rowStride": {}, )"
                     R"("interleave": {}, "bytes": {}}})",
                     layout.batches, layout.channels, layout.depth, layout.height, layout.width,
                     layout.batchStride, layout.planeStride, layout.depthStride, layout.rowStride,
                     layout.interleave, layout.bytes);
}

std::string portsText(const std::vector<Port>& ports, const Layouts& layouts = {},
                      const NextStates& nextStates = {}) {
  Lines items;
  for (const Port& port : ports) {
    Lines sizes;
    for (const std::int64_t size : port.shape) {
      sizes.push_back(size == unknownSize ? "null" : std::to_string(size));
    }
    std::string item = fmt::format(R"({{"name": {}, "dtype": "{}", "shape": [{}])",
                                   ir::jsonString(port.name), port.dtype, fmt::join(sizes, ", "));
    if (port.isState) item += R"(, "state": true)";
    if (const auto next = nextStates.find(port.name); next != nextStates.end()) {
      item += R"(, "next": )" + ir::jsonString(next->second);
    }
    if (const auto layout = layouts.find(port.name); layout != layouts.end()) {
      item += ",\n \"layout\": " + layoutText(layout->second);
    }
    items.push_back(item + "}");
  }
  return block("[]", items);
}

std::string stepText(const CompiledStep& step, std::size_t index) {
  const ir::Function& function = step.module->function();
  const Layouts layouts = step.onAne ? layoutsOf(function) : Layouts();
  return block("{}", {R"("device": )" + ir::jsonString(step.onAne ? "ane" : "cpu"),
                      R"("path": )" + ir::jsonString(stepFolderName(index, step.onAne)),
                      R"("inputs": )" + portsText(ir::inputPorts(function), layouts),
                      R"("outputs": )" + portsText(ir::outputPorts(function), layouts)});
}

std::string manifestText(const CompiledModel& model) {
  Lines steps(model.steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = stepText(model.steps[i], i);
  return block("{}",
               {R"("version": )" + std::to_string(manifestVersion),
                R"("target": )" + ir::jsonString(model.target),
                R"("inputs": )" + portsText(model.inputs, {}, model.nextStates),
                R"("outputs": )" + portsText(model.outputs), R"("steps": )" + block("[]", steps)});
}

}  // namespace

void saveCompiled(const CompiledModel& model, const fs::path& folder) {
  const std::string manifest = manifestText(model) + "\n";
  replaceModelFolder(folder, model.origin, [&](const fs::path& staged) {
    writeNewFile(staged / manifestFileName, manifest);
    for (std::size_t i = 0; i < model.steps.size(); ++i) {
      const fs::path stepFolder = staged / stepFolderName(i, model.steps[i].onAne);
      fs::create_directory(stepFolder);
      writeModel(*model.steps[i].module, stepFolder);
    }
  });
}

}  // namespace milane::codegen
