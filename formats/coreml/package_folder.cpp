#include "formats/coreml/package_folder.h"

#include <algorithm>

#include "support/diagnostics.h"
#include "support/files/mapped_file.h"
#include "support/files/sources.h"
#include "support/json.h"

namespace milane::formats {
namespace {

namespace fs = std::filesystem;

/// Reading a pipe or a device might never end.
void requireRegularFile(const fs::path& path) {
  std::error_code error;
  if (fs::is_regular_file(path, error) || error) return;  // Opening it reports the error.
  fail(Location::inFile(path.string()), Code::unreadableFile, "this is not a regular file");
}

fs::path itemPath(const JsonNode& item) {
  fs::path path(item["path"].string());
  if (!staysInside(path)) item["path"].mustBe("a path inside the package");
  return path;
}

}  // namespace

bool isPackage(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path.extension() == ".mlmodel";
  return fs::exists(path / packageManifestName, ignored) &&
         fs::is_directory(path / packageDataName, ignored) &&
         !fs::exists(path / "model.mil", ignored);
}

fs::path findModelFile(const fs::path& package) {
  std::error_code ignored;
  if (!fs::is_directory(package, ignored)) return package;
  const fs::path path = package / packageManifestName;
  requireRegularFile(path);
  const MappedFile file = MappedFile::open(path);
  try {
    const JsonNode manifest = JsonNode::parse(file.text());
    const JsonNode items = manifest["itemInfoEntries"];
    for (const std::string& key : items.keys()) itemPath(items[key]);
    fs::path model =
        package / packageDataName / itemPath(items[manifest["rootModelIdentifier"].string()]);
    requireRegularFile(model);
    return model;
  } catch (const JsonError& problem) {
    Diagnostic error =
        makeError(Location::inFile(path.string()), Code::badPackage, "{}", problem.what());
    if (file.isGitLfsPointer()) error.fix = "this is a Git LFS pointer; run `git lfs pull`";
    fail(std::move(error));
  }
}

}  // namespace milane::formats
