#include "codegen/package/writer.h"

#include <algorithm>
#include <map>

#include "codegen/folder/model_folder.h"
#include "codegen/folder/weight_writer.h"
#include "codegen/package/description.h"
#include "codegen/package/program_encoder.h"
#include "formats/coreml/package_folder.h"
#include "ir/clone.h"
#include "ir/names.h"
#include "ir/schema/op_def.h"
#include "ir/spelling.h"
#include "ir/tensor/elements.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/files/output_file.h"
#include "support/json_writer.h"
#include "support/limits.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using namespace ir;

constexpr std::string_view packageAuthor = "com.apple.CoreML";

struct PackageItem {
  std::string_view name;
  std::string_view description;
};

constexpr PackageItem modelItem{"model.mlmodel", "CoreML Model Specification"};
constexpr PackageItem weightsItem{"weights", "CoreML Model Weights"};
/// Xcode keeps edits to the metadata and to the features' descriptions beside the protobuf.
constexpr PackageItem editedItems[] = {
    {"Metadata.json", "External Metadata Overlay"},
    {"FeatureDescriptions.json", "External FeatureDescription Overlay"}};

/// The first item is the model. Identifiers need to differ only within a package.
std::string packageManifest(const std::vector<PackageItem>& items) {
  const auto identifier = [](std::size_t index) {
    return fmt::format("{}{:012}", packageItemPrefix, index + 1);
  };
  Json entries;
  for (const auto& [name, description] : items) {
    entries[identifier(entries.size())] = {{"author", packageAuthor},
                                           {"description", description},
                                           {"name", name},
                                           {"path", fmt::format("{}/{}", packageAuthor, name)}};
  }
  return jsonText({{"fileFormatVersion", "1.0.0"},
                   {"itemInfoEntries", entries},
                   {"rootModelIdentifier", identifier(0)}});
}

/// coremltools writes literals as arguments only here, so Core ML may need them nowhere else.
bool needsLiteral(const Operand& use) {
  const Operation& user = use.user();
  return use.asAttribute || user.is(Op::reshape_like) || (user.def() && user.def()->isCompressed);
}

/// Gives the function the form that coremltools writes: constants are statements, and every op has
/// a name of its own.
void nameStatements(Function& function) {
  NamePool values;
  for (const Value& input : function.body.params()) values.claim(input.name);
  function.body.walk([&](Operation& op) {
    for (const Value& result : op.results()) values.claim(result.name);
    for (const Block& block : op.blocks()) {
      for (const Value& param : block.params()) values.claim(param.name);
    }
  });
  NamePool ops;
  function.body.walk([&](Operation& op) {
    if (op.isInline) {
      Value& constant = *op.result();
      if (constant.isUnused() || std::ranges::any_of(constant.uses(), needsLiteral)) return;
      const Operand& use = constant.uses().front();
      const Operation& user = use.user();
      op.isInline = false;
      constant.name = values.fresh(fmt::format(
          "{}_{}", user.resultCount() > 0 ? user.result()->name : user.name(), use.param));
    }
    // An op is named after its result, since coremltools names the result after the op.
    const std::string name = ops.fresh(op.resultCount() > 0 ? op.result()->name : op.name());
    std::erase_if(op.attributes, [](const Attribute& a) { return a.name == "name"; });
    op.attributes.push_back({"name", Literal::of(stringTensor(name))});
  });
}

std::string serializeModel(const proto::Model& model, const Location& at) {
  if (model.ByteSizeLong() > limits::textBytes) {
    fail(at, Code::limitExceeded, "the program takes {} bytes without its weight file, above {}",
         model.ByteSizeLong(), limits::textBytes);
  }
  std::string bytes = model.SerializeAsString();
  if (!proto::Model().ParseFromString(bytes)) {
    fail(at, Code::limitExceeded, "the program nests too deeply for a package");
  }
  return bytes;
}

void copyEdits(const fs::path& source, const fs::path& home, std::vector<PackageItem>& items) {
  if (!formats::isPackage(source) || !fs::is_directory(source)) return;
  const fs::path sourceHome = formats::findModelFile(source).parent_path();
  for (const PackageItem& item : editedItems) {
    if (!fs::is_regular_file(sourceHome / item.name)) continue;
    writeNewFile(home / item.name, MappedFile::open(sourceHome / item.name).text());
    items.push_back(item);
  }
}

/// By file. Core ML compiles each stage of a pipeline apart, with all of the file that it names.
std::map<std::string, std::vector<PlacedBlob>> placeInFiles(Module& module) {
  if (!module.origin.isPipeline) return {{std::string(weightFileName), placeWeights(module)}};
  std::map<std::string, std::vector<PlacedBlob>> files;
  for (auto& function : module.functions) {
    Module stage;
    const std::string file = fmt::format("weights/{}-weight.bin", function->name);
    stage.functions.push_back(std::move(function));
    if (auto blobs = placeWeights(stage, file); !blobs.empty()) files[file] = std::move(blobs);
    function = std::move(stage.functions.front());
  }
  if (files.empty()) files[std::string(weightFileName)];
  return files;
}

}  // namespace

void writePackage(const Module& module, const fs::path& folder) {
  std::unique_ptr<Module> placed = withSpelledPorts(module);
  if (!placed) placed = clone(module);
  for (const auto& function : placed->functions) nameStatements(*function);
  TensorPool pool;
  shareEqualWeights(*placed, pool);
  const auto files = placeInFiles(*placed);
  proto::Model model = encodeProgram(*placed);
  describeModel(*placed, model);
  const std::string bytes = serializeModel(model, module.location);

  replaceModelFolder(folder, module.origin.files, [&](const fs::path& staged) {
    const fs::path home = staged / formats::packageDataName / packageAuthor;
    fs::create_directories(home / weightsItem.name);
    writeNewFile(home / modelItem.name, bytes);
    for (const auto& [file, blobs] : files) writeWeights(blobs, home / file);
    std::vector<PackageItem> items{modelItem, weightsItem};
    copyEdits(module.origin.path, home, items);
    writeNewFile(staged / formats::packageManifestName, packageManifest(items));
  });
}

}  // namespace milane::codegen
