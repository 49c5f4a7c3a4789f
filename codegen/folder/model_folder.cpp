#include "codegen/folder/model_folder.h"

#include "codegen/folder/own_files.h"
#include "codegen/folder/weight_writer.h"
#include "codegen/text/printer.h"
#include "ir/build_info.h"
#include "ir/clone.h"
#include "ir/weights/weight_placement.h"
#include "support/diagnostics.h"
#include "support/files/atomic_output.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;
using namespace ir;

void noteDefaultFunction(Module& module) {
  const std::string& name = module.origin.defaultFunction;
  if (module.functions.size() > 1 && !name.empty() && name != "main")
    addNote(module, defaultFunctionKey, name);
}

}  // namespace

std::string stepFolderName(std::size_t index, bool onAne) {
  return fmt::format("step{}-{}", index, onAne ? "ane" : "cpu");
}

void writeModel(const Module& module, const fs::path& folder) {
  const auto placed = clone(module);
  noteDefaultFunction(*placed);
  const std::vector<PlacedBlob> blobs = placeWeights(*placed);
  writeNewFile(folder / modelFileName, print(*placed));
  if (blobs.empty()) return;
  const fs::path path = folder / weightFileName;
  fs::create_directory(path.parent_path());
  writeWeights(blobs, path);
}

void replaceModelFolder(const fs::path& folder, const Sources& sources,
                        llvm::function_ref<void(const fs::path&)> fill) {
  const auto approve = [&](const fs::path& existing) {
    requireApart(folder, sources);
    const auto stranger = findStranger(existing);
    if (!stranger) return;
    Diagnostic error = makeError(
        Location::inFile(folder.string()), Code::outputRefused,
        "will not replace this folder: it holds '{}', which milane did not write", *stranger);
    error.fix = "name a new or empty folder";
    fail(std::move(error));
  };
  replaceFolder(folder, approve, fill);
}

}  // namespace milane::codegen
