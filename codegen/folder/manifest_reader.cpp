// Reads manifest.json, trusting nothing in it.
#include <algorithm>
#include <set>

#include "codegen/folder/manifest.h"
#include "codegen/folder/model_folder.h"
#include "formats/coreml/package_folder.h"
#include "ir/names.h"
#include "ir/spelling.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/files/sources.h"
#include "support/json.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;

Shape readShape(const JsonNode& node) {
  Shape shape;
  for (const JsonNode& size : node.items()) {
    if (!size.isNull() && size.integer() < 0) size.mustBe("a size or null");
    shape.push_back(size.isNull() ? unknownSize : size.integer());
  }
  if (ir::exceededLimit(shape)) node.mustBe("within milane's limits");
  return shape;
}

std::vector<Port> readPorts(const JsonNode& list) {
  std::vector<Port> ports;
  std::set<std::string> names;
  for (const JsonNode& node : list.items()) {
    const std::string name = node["name"].string();
    if (!ir::isPortName(name)) node["name"].mustBe("printable, and not empty");
    if (!names.insert(name).second) node["name"].mustBe("unique");
    const auto dtype = ir::parseDType(node["dtype"].string());
    if (!dtype) node["dtype"].mustBe("one of MIL's element types");
    const JsonNode state = node["state"];
    ports.push_back({name, *dtype, readShape(node["shape"]), state.isPresent() && state.boolean()});
  }
  return ports;
}

ManifestStep readStep(const JsonNode& node, const fs::path& folder) {
  const std::string device = node["device"].string();
  if (device != "ane" && device != "cpu") node["device"].mustBe(R"("ane" or "cpu")");
  const fs::path path = node["path"].string();
  if (!staysInside(path)) node["path"].mustBe("a path inside the compiled folder");
  return {device == "ane", nullptr, folder / path};
}

/// Version 1 has one function, and does not name it.
ManifestFunction readFunction(const JsonNode& node, const fs::path& folder) {
  ManifestFunction function;
  if (node["function"].isPresent()) function.name = node["function"].string();
  if (!ir::isIdentifier(function.name)) node["function"].mustBe("a MIL identifier");
  function.inputs = readPorts(node["inputs"]);
  for (const JsonNode& input : node["inputs"].items()) {
    const JsonNode next = input["next"];
    if (next.isPresent()) function.nextStates[input["name"].string()] = next.string();
  }
  function.outputs = readPorts(node["outputs"]);
  for (const JsonNode& step : node["steps"].items())
    function.steps.push_back(readStep(step, folder));
  return function;
}

}  // namespace

bool isCompiledFolder(const fs::path& folder) {
  std::error_code ignored;
  // Where names ignore case, a package has a manifest.json too.
  return fs::exists(folder / manifestFileName, ignored) && !formats::isPackage(folder) &&
         !fs::exists(folder / modelFileName, ignored);
}

Manifest readManifest(const fs::path& folder) {
  const fs::path path = folder / manifestFileName;
  const auto refuse = [&](std::string message, std::string fix) {
    Diagnostic error = makeDiagnostic(Severity::error, Location::inFile(path.string()),
                                      Code::badManifest, std::move(message));
    error.fix = std::move(fix);
    fail(std::move(error));
  };
  Manifest manifest;
  try {
    const JsonNode root = JsonNode::parse(MappedFile::open(path).text());
    const std::int64_t version = root["version"].integer();
    if (version < 1) root["version"].mustBe("at least 1");
    if (version > manifestVersion) {
      refuse(fmt::format("the manifest has version {}, from a later release of milane; this one "
                         "reads up to version {}",
                         version, manifestVersion),
             "update milane, or compile the model again with this release");
    }
    manifest.target = root["target"].string();
    manifest.functions.push_back(readFunction(root, folder));
    if (const JsonNode others = root["others"]; others.isPresent()) {
      for (const JsonNode& other : others.items())
        manifest.functions.push_back(readFunction(other, folder));
    }
    if (root["default"].isPresent()) manifest.hasDefault = root["default"].boolean();
    if (const JsonNode metadata = root["metadata"]; metadata.isPresent()) {
      for (const std::string& key : metadata.keys())
        manifest.metadata[key] = metadata[key].string();
    }
  } catch (const JsonError& error) {
    refuse(error.what(), "compile the model again");
  }
  return manifest;
}

}  // namespace milane::codegen
