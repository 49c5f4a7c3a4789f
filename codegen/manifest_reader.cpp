// Reads manifest.json, trusting nothing in it.
#include <algorithm>
#include <set>

#include <llvm/Support/JSON.h>

#include "codegen/manifest.h"
#include "codegen/model_folder.h"
#include "ir/diagnostics.h"
#include "ir/limits.h"
#include "ir/mapped_file.h"
#include "ir/names.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
namespace json = llvm::json;

/// LLVM's parser recurses without a limit of its own.
bool nestsTooDeeply(std::string_view text) {
  std::int64_t depth = 0;
  bool inString = false;
  for (std::size_t i = 0; i < text.size() && depth <= ir::limits::nesting; ++i) {
    if (text[i] == '"') {
      inString = !inString;
    } else if (inString) {
      i += text[i] == '\\';
    } else {
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
    }
  }
  return depth > ir::limits::nesting;
}

[[noreturn]] void failDamaged(const ir::Location& file, std::string message) {
  Diagnostic error =
      ir::makeDiagnostic(Severity::error, file, ir::Code::badManifest, std::move(message));
  error.fix = "compile the model again";
  ir::fail(std::move(error));
}

/// A JSON value, or the lack of one, with the path by which errors name it: `steps[0].device`.
class Node {
 public:
  Node(const json::Value* value, std::string path, const ir::Location& file)
      : value_(value), path_(std::move(path)), file_(file) {}

  bool isPresent() const { return value_ != nullptr; }
  bool isNull() const { return value_ && value_->kind() == json::Value::Null; }

  Node operator[](llvm::StringRef key) const {
    const json::Object* object = value_ ? value_->getAsObject() : nullptr;
    if (!object) mustBe("an object");
    return {object->get(key), path_ + (path_.empty() ? "" : ".") + key.str(), file_};
  }

  std::vector<Node> items() const {
    const json::Array* array = value_ ? value_->getAsArray() : nullptr;
    if (!array) mustBe("an array");
    std::vector<Node> nodes;
    for (const json::Value& item : *array) {
      nodes.emplace_back(&item, fmt::format("{}[{}]", path_, nodes.size()), file_);
    }
    return nodes;
  }

  std::string string() const {
    if (!value_ || !value_->getAsString()) mustBe("a string");
    return value_->getAsString()->str();
  }

  std::int64_t integer() const {
    if (!value_ || !value_->getAsInteger()) mustBe("an integer");
    return *value_->getAsInteger();
  }

  bool boolean() const {
    if (!value_ || !value_->getAsBoolean()) mustBe("true or false");
    return *value_->getAsBoolean();
  }

  [[noreturn]] void mustBe(std::string_view expected) const {
    constexpr std::size_t longestQuote = 60;
    std::string found = value_ ? llvm::formatv("{0}", *value_).str() : "missing";
    if (found.size() > longestQuote) found = found.substr(0, longestQuote) + "...";
    failDamaged(file_, fmt::format("{} must be {}, but is {}",
                                   path_.empty() ? "the manifest" : path_, expected, found));
  }

 private:
  const json::Value* value_;
  std::string path_;
  const ir::Location& file_;
};

Shape readShape(const Node& node) {
  Shape shape;
  for (const Node& size : node.items()) {
    if (!size.isNull() && size.integer() < 0) size.mustBe("a size or null");
    shape.push_back(size.isNull() ? unknownSize : size.integer());
  }
  if (ir::exceededLimit(shape)) node.mustBe("within milane's limits");
  return shape;
}

std::vector<Port> readPorts(const Node& list) {
  std::vector<Port> ports;
  std::set<std::string> names;
  for (const Node& node : list.items()) {
    const std::string name = node["name"].string();
    if (!ir::isIdentifier(name)) node["name"].mustBe("a MIL identifier");
    if (!names.insert(name).second) node["name"].mustBe("unique");
    const auto dtype = ir::parseDType(node["dtype"].string());
    if (!dtype) node["dtype"].mustBe("one of MIL's element types");
    const Node state = node["state"];
    ports.push_back({name, *dtype, readShape(node["shape"]), state.isPresent() && state.boolean()});
  }
  return ports;
}

ManifestStep readStep(const Node& node, const fs::path& folder) {
  const std::string device = node["device"].string();
  if (device != "ane" && device != "cpu") node["device"].mustBe(R"("ane" or "cpu")");
  const fs::path path = node["path"].string();
  if (path.empty() || path.is_absolute() || std::ranges::count(path, "..") > 0 ||
      path.native().find('\0') != std::string::npos) {
    node["path"].mustBe("a path inside the compiled folder");
  }
  return {device == "ane", folder / path};
}

}  // namespace

bool isCompiledFolder(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / manifestFileName, ignored) &&
         !fs::exists(folder / modelFileName, ignored);
}

Manifest readManifest(const fs::path& folder) {
  const fs::path path = folder / manifestFileName;
  const auto file = ir::Location::inFile(path.string());
  const auto contents = ir::MappedFile::open(path);
  if (nestsTooDeeply(contents.text())) {
    failDamaged(file, fmt::format("brackets nest more than {} deep", ir::limits::nesting));
  }
  auto parsed = json::parse(contents.text());
  if (!parsed) failDamaged(file, "this is not JSON: " + llvm::toString(parsed.takeError()));

  const Node root(&*parsed, "", file);
  const std::int64_t version = root["version"].integer();
  if (version < 1) root["version"].mustBe("at least 1");
  if (version > manifestVersion) {
    Diagnostic error = ir::makeError(
        file, ir::Code::badManifest,
        "the manifest has version {}, from a later release of milane; this one reads version {}",
        version, manifestVersion);
    error.fix = "update milane, or compile the model again with this release";
    ir::fail(std::move(error));
  }

  Manifest manifest;
  manifest.target = root["target"].string();
  manifest.inputs = readPorts(root["inputs"]);
  manifest.outputs = readPorts(root["outputs"]);
  for (const Node& step : root["steps"].items()) manifest.steps.push_back(readStep(step, folder));
  return manifest;
}

}  // namespace milane::codegen
