// Writes the compiled folder. manifest_reader.cpp reads it.
#include "codegen/folder/manifest.h"

#include <llvm/ADT/StringMap.h>

#include "codegen/folder/model_folder.h"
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

Json toJson(const CompiledModel& model) {
  Json steps = Json::array();
  for (const auto& [onAne, module] : model.steps) {
    const ir::Function& function = module->function();
    const Layouts layouts = onAne ? layoutsOf(function) : Layouts();
    steps.push_back({{"device", onAne ? "ane" : "cpu"},
                     {"path", stepFolderName(steps.size(), onAne)},
                     {"inputs", toJson(ir::inputPorts(function), layouts)},
                     {"outputs", toJson(ir::outputPorts(function), layouts)}});
  }
  return {{"version", manifestVersion},
          {"target", model.target},
          {"inputs", toJson(model.inputs, {}, model.nextStates)},
          {"outputs", toJson(model.outputs)},
          {"steps", std::move(steps)}};
}

}  // namespace

void saveCompiled(const CompiledModel& model, const fs::path& folder) {
  const std::string manifest = jsonText(toJson(model));
  replaceModelFolder(folder, model.sources, [&](const fs::path& staged) {
    writeNewFile(staged / manifestFileName, manifest);
    for (std::size_t i = 0; i < model.steps.size(); ++i) {
      const fs::path stepFolder = staged / stepFolderName(i, model.steps[i].onAne);
      fs::create_directory(stepFolder);
      writeModel(*model.steps[i].module, stepFolder);
    }
  });
}

}  // namespace milane::codegen
