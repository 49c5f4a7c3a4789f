// Writes the compiled folder. manifest_reader.cpp reads it.
#include "codegen/manifest.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/Support/JSON.h>

#include "codegen/model_folder.h"
#include "codegen/output_file.h"
#include "codegen/port_layout.h"
#include "ir/ports.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using Json = llvm::json::OStream;
using Layouts = llvm::StringMap<PortLayout>;

/// By port name. A CPU step has none.
Layouts layoutsOf(const CompiledStep& step) {
  const ir::Block& body = step.module->function().body;
  Layouts layouts;
  if (!step.onAne) return layouts;
  for (const ir::Value& input : body.params()) layouts[input.name] = portLayout(input.type);
  for (const ir::Operand& output : body.outputs()) {
    layouts[output.param] = portLayout(output.value()->type);
  }
  return layouts;
}

/// On one line, where OStream would give each size its own.
void writeShape(Json& json, const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) {
    text += text.empty() ? "" : ", ";
    text += size == unknownSize ? "null" : std::to_string(size);
  }
  json.attributeBegin("shape");
  json.rawValue("[" + text + "]");
  json.attributeEnd();
}

void writeLayout(Json& json, const PortLayout& layout) {
  json.attribute("batches", layout.batches);
  json.attribute("channels", layout.channels);
  json.attribute("depth", layout.depth);
  json.attribute("height", layout.height);
  json.attribute("width", layout.width);
  json.attribute("batchStride", layout.batchStride);
  json.attribute("planeStride", layout.planeStride);
  json.attribute("depthStride", layout.depthStride);
  json.attribute("rowStride", layout.rowStride);
  json.attribute("interleave", layout.interleave);
  json.attribute("bytes", layout.bytes);
}

void writePorts(Json& json, llvm::StringRef key, const std::vector<Port>& ports,
                const Layouts& layouts = {}) {
  json.attributeArray(key, [&] {
    for (const Port& port : ports) {
      json.object([&] {
        json.attribute("name", port.name);
        json.attribute("dtype", std::string(toString(port.dtype)));
        writeShape(json, port.shape);
        if (port.isState) json.attribute("state", true);
        if (const auto layout = layouts.find(port.name); layout != layouts.end()) {
          json.attributeObject("layout", [&] { writeLayout(json, layout->second); });
        }
      });
    }
  });
}

std::string manifestText(const CompiledModel& model) {
  // OStream asserts that it is not left half way, so what can throw comes first.
  std::vector<Layouts> layouts;
  layouts.reserve(model.steps.size());
  for (const CompiledStep& step : model.steps) layouts.push_back(layoutsOf(step));

  std::string text;
  llvm::raw_string_ostream stream(text);
  Json json(stream, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", manifestVersion);
    json.attribute("target", model.target);
    writePorts(json, "inputs", model.inputs);
    writePorts(json, "outputs", model.outputs);
    json.attributeArray("steps", [&] {
      for (std::size_t i = 0; i < model.steps.size(); ++i) {
        const CompiledStep& step = model.steps[i];
        json.object([&] {
          json.attribute("device", step.onAne ? "ane" : "cpu");
          json.attribute("path", stepFolderName(i, step.onAne));
          writePorts(json, "inputs", ir::inputPorts(step.module->function()), layouts[i]);
          writePorts(json, "outputs", ir::outputPorts(step.module->function()), layouts[i]);
        });
      }
    });
  });
  return stream.str() + "\n";
}

}  // namespace

void saveCompiled(const CompiledModel& model, const fs::path& folder) {
  const std::string manifest = manifestText(model);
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
