// Writes the compiled folder. manifest_reader.cpp reads it.
#include "codegen/folder/manifest.h"

#include <llvm/ADT/StringMap.h>

#include "codegen/folder/model_folder.h"
#include "codegen/folder/step_writer.h"
#include "ir/ports.h"
#include "support/files/output_file.h"
#include "support/json_writer.h"
#include "target/port_layout.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using Layouts = llvm::StringMap<target::PortLayout>;

/// By port name.
Layouts layoutsOf(const ir::Function& function) {
  Layouts layouts;
  for (const ir::Value& input : function.body.params())
    layouts[input.name] = target::portLayout(input.type);
  for (const ir::Operand& output : function.body.outputs()) {
    layouts[output.param] = target::portLayout(output.value()->type);
  }
  return layouts;
}

Json toJson(const target::PortLayout& layout) {
  return {{"batches", layout.batches},
          {"channels", layout.channels},
          {"depth", layout.depth},
          {"height", layout.height},
          {"width", layout.width},
          {"batchStride", layout.batchStride},
          {"planeStride", layout.planeStride},
          {"depthStride", layout.depthStride},
          {"rowStride", layout.rowStride},
          {"interleave", layout.interleave},
          {"bytes", layout.bytes}};
}

Json toJson(const std::vector<Port>& ports, const Layouts& layouts = {},
            const NextStates& nextStates = {}) {
  Json list = Json::array();
  for (const Port& port : ports) {
    Json sizes = Json::array();
    for (const std::int64_t size : port.shape) {
      sizes.push_back(size == unknownSize ? Json() : Json(size));
    }
    Json item{{"name", port.name}, {"dtype", toString(port.dtype)}, {"shape", sizes}};
    if (port.isState) item["state"] = true;
    if (nextStates.contains(port.name)) item["next"] = nextStates.at(port.name);
    if (layouts.count(port.name) != 0) item["layout"] = toJson(layouts.lookup(port.name));
    list.push_back(std::move(item));
  }
  return list;
}

/// Appends its steps to `all`, which numbers them.
Json toJson(const ManifestFunction& function, std::vector<ManifestStep>& all) {
  Json steps = Json::array();
  for (ManifestStep step : function.steps) {
    const ir::Function& body = step.module->function();
    const Layouts layouts = step.onAne ? layoutsOf(body) : Layouts();
    step.path = stepFolderName(all.size(), step.onAne);
    steps.push_back({{"device", step.onAne ? "ane" : "cpu"},
                     {"path", step.path.string()},
                     {"inputs", toJson(ir::inputPorts(body), layouts)},
                     {"outputs", toJson(ir::outputPorts(body), layouts)}});
    all.push_back(std::move(step));
  }
  return {{"function", function.name},
          {"inputs", toJson(function.inputs, {}, function.nextStates)},
          {"outputs", toJson(function.outputs)},
          {"steps", std::move(steps)}};
}

}  // namespace

void saveCompiled(const Manifest& manifest, const Sources& sources, const fs::path& folder) {
  std::vector<ManifestStep> steps;
  Json root{{"version", manifestVersion}, {"target", manifest.target}};
  root.update(toJson(manifest.functions.front(), steps));
  for (const ManifestFunction& other : llvm::drop_begin(manifest.functions)) {
    root["others"].push_back(toJson(other, steps));
  }
  if (!manifest.hasDefault) root["default"] = false;
  for (const auto& [key, value] : manifest.metadata) root["metadata"][key] = value;
  replaceModelFolder(folder, sources, [&](const fs::path& staged) {
    writeNewFile(staged / manifestFileName, jsonText(root));
    writeSteps(steps, staged);
  });
}

}  // namespace milane::codegen
