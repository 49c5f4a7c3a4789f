#include "codegen/folder/model_folder.h"

#include <algorithm>
#include <optional>
#include <system_error>

#include <llvm/ADT/StringRef.h>

#include "codegen/folder/manifest.h"
#include "codegen/folder/weight_writer.h"
#include "codegen/text/printer.h"
#include "formats/coreml/package_folder.h"
#include "ir/clone.h"
#include "ir/weights/weight_placement.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;

/// What may lie beside `model.mil`, as milane or Core ML writes it. Folders end with a slash.
constexpr std::string_view modelEntries[] = {
    modelFileName,    "weights/",      ir::weightFileName, "weights/weights.bin",
    "coremldata.bin", "metadata.json", "analytics/",       "analytics/coremldata.bin"};

/// What a package holds, as milane, coremltools or Xcode writes it.
constexpr std::string_view packageEntries[] = {"Manifest.json",
                                               "Data/",
                                               "Data/com.apple.CoreML/",
                                               "Data/com.apple.CoreML/model.mlmodel",
                                               "Data/com.apple.CoreML/Metadata.json",
                                               "Data/com.apple.CoreML/FeatureDescriptions.json",
                                               "Data/com.apple.CoreML/weights/",
                                               "Data/com.apple.CoreML/weights/weight.bin"};

bool isStepFolderName(llvm::StringRef name) {
  std::size_t index = 0;
  return name.consume_front("step") && !name.consumeInteger(10, index) &&
         (name == "-ane" || name == "-cpu");
}

/// Many kinds of project have a file of that name, so it must read as milane's own.
bool hasOurManifest(const fs::path& folder) try {
  std::error_code ignored;
  if (!fs::is_regular_file(folder / manifestFileName, ignored)) return false;
  readManifest(folder);
  return true;
} catch (const Error&) {
  return false;
}

/// The least path under `folder`, relative to it, that is no part of a model.
std::optional<std::string> findStranger(const fs::path& folder) {
  const bool isPlain = fs::exists(fs::symlink_status(folder / modelFileName));
  const bool isCompiled = hasOurManifest(folder);
  const bool isPackage = formats::isPackage(folder);
  const auto belongs = [&](llvm::StringRef name) {
    if (isPackage) return std::ranges::count(packageEntries, std::string_view(name)) > 0;
    if (isCompiled && name == llvm::StringRef(manifestFileName)) return true;
    const auto [stem, extension] = name.rsplit('.');
    if (isCompiled && extension == "hwx" && isStepFolderName(stem)) return true;
    const auto [first, rest] = name.split('/');
    if (isCompiled && isStepFolderName(first) && name != first) {
      return rest.empty() || std::ranges::count(modelEntries, std::string_view(rest)) > 0;
    }
    return isPlain && std::ranges::count(modelEntries, std::string_view(name)) > 0;
  };

  std::optional<std::string> least;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const bool isFolder = fs::is_directory(entry->symlink_status());
    if (!isFolder && entry->path().filename() == ".DS_Store") continue;
    const std::string name =
        entry->path().lexically_relative(folder).string() + (isFolder ? "/" : "");
    if (belongs(name)) continue;
    entry.disable_recursion_pending();
    if (!least || name < *least) least = name;
  }
  return least;
}

/// `path` exists, and leads to `folder` or into it.
bool leadsInto(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  for (fs::path real = fs::canonical(path, error); real.has_relative_path();
       real = real.parent_path()) {
    if (fs::equivalent(real, folder, error)) return true;
  }
  return false;
}

/// With links, a model's text, its folder and its weights may each be somewhere else.
bool holdsInput(const fs::path& folder, const fs::path& input) {
  std::error_code error;
  if (!fs::exists(input, error)) return false;
  const fs::path home = fs::is_directory(input) ? input : fs::absolute(input).parent_path();
  const fs::path inner = home / formats::packageDataName / "com.apple.CoreML";
  return leadsInto(input, folder) || leadsInto(home, folder) ||
         leadsInto(inner / "model.mlmodel", folder) ||
         leadsInto(inner / ir::weightFileName, folder) ||
         leadsInto(home / ir::weightFileName, folder);
}

}  // namespace

std::string stepFolderName(std::size_t index, bool onAne) {
  return fmt::format("step{}-{}", index, onAne ? "ane" : "cpu");
}

void writeModel(const ir::Module& module, const fs::path& folder) {
  const auto placed = ir::clone(module);
  const std::vector<ir::PlacedBlob> blobs = ir::placeWeights(*placed);
  writeNewFile(folder / modelFileName, print(*placed));
  if (blobs.empty()) return;
  const fs::path path = folder / ir::weightFileName;
  fs::create_directory(path.parent_path());
  writeWeights(blobs, path);
}

void replaceModelFolder(const fs::path& folder, const fs::path& input,
                        llvm::function_ref<void(const fs::path&)> fill) {
  const auto refuse = [&](std::string_view reason, std::string fix) {
    Diagnostic error = makeError(Location::inFile(folder.string()), Code::outputRefused,
                                 "will not replace this folder: it holds {}", reason);
    error.fix = std::move(fix);
    fail(std::move(error));
  };
  const auto approve = [&](const fs::path& existing) {
    if (holdsInput(existing, input)) {
      refuse(fmt::format("the input, {}", input.string()), "write to another folder");
    }
    if (const auto stranger = findStranger(existing)) {
      refuse(fmt::format("'{}', which is no part of a model", *stranger),
             "name a new or empty folder");
    }
  };
  replaceFolder(folder, approve, fill);
}

}  // namespace milane::codegen
