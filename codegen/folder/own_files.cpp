// Many kinds of project have a manifest.json, and a model.mil may be someone's only source. So a
// name proves nothing, and each folder is parsed.
#include "codegen/folder/own_files.h"

#include <set>

#include "codegen/folder/manifest.h"
#include "codegen/folder/model_folder.h"
#include "codegen/package/writer.h"
#include "formats/coreml/package_folder.h"
#include "ir/weights/weight_placement.h"
#include "milane/read.h"
#include "milane/write.h"
#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/files/staging.h"

namespace milane::codegen {
namespace {

namespace fs = std::filesystem;

Sources filesOfCompiled(const fs::path& folder) {
  Sources files{folder / manifestFileName};
  for (const ManifestFunction& function : readManifest(folder).functions) {
    for (const ManifestStep& step : function.steps) {
      const fs::path weights = step.path / ir::weightFileName;
      files.insert(files.end(),
                   {step.path / modelFileName, weights, fs::path(step.path).concat(".hwx")});
      // Links to the weights of other steps. A copy of the folder may have made files of them.
      std::error_code ignored;
      for (const fs::path& link : fs::directory_iterator(weights.parent_path(), ignored)) {
        if (link.extension() == ".bin" && fs::is_directory(folder / link.stem()))
          files.push_back(link);
      }
    }
  }
  return files;
}

Program loadText(const fs::path& model) {
  return load(model, {.checks = Checks::syntax, .onWarning = ignoreWarning});
}

Sources filesOfPackage(const fs::path& folder) {
  const MappedFile manifest = MappedFile::open(folder / formats::packageManifestName);
  if (manifest.text().find(packageItemPrefix) == std::string_view::npos) return {};
  Sources files = loadText(folder).module().origin.files;
  files.push_back(formats::findModelFile(folder).parent_path() / ir::weightFileName);
  return files;
}

Sources filesOfPlain(const fs::path& folder) {
  const fs::path text = folder / modelFileName;
  if (!fs::is_regular_file(fs::symlink_status(text))) return {};
  const Program program = loadText(text);
  if (toMil(program) != MappedFile::open(text).text()) return {};
  const Sources& named = program.module().origin.files;
  if (!llvm::is_contained(named, folder / ir::weightFileName)) return {text};
  return {text, folder / ir::weightFileName};
}

Sources ownFiles(const fs::path& folder) try {
  if (formats::isPackage(folder)) return filesOfPackage(folder);
  return isCompiledFolder(folder) ? filesOfCompiled(folder) : filesOfPlain(folder);
} catch (const Error&) {
  return {};
}

}  // namespace

std::optional<std::string> findStranger(const fs::path& folder) {
  std::set<fs::path> own;
  for (const fs::path& file : ownFiles(folder)) {
    for (fs::path part = file.lexically_relative(folder); part.has_filename();
         part = part.parent_path()) {
      own.insert(part);
    }
  }
  std::optional<std::string> least;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const bool isFolder = fs::is_directory(entry->symlink_status());
    const fs::path name = entry->path().lexically_relative(folder);
    if (own.contains(name) || (!isFolder && name.filename() == ".DS_Store")) continue;
    entry.disable_recursion_pending();
    if (Staging::isOne(name) && entry.depth() == 0) continue;
    const std::string shown = name.string() + (isFolder ? "/" : "");
    if (!least || shown < *least) least = shown;
  }
  return least;
}

}  // namespace milane::codegen
