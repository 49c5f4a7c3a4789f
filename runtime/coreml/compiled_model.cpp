#include "runtime/coreml/compiled_model.h"

#include <system_error>
#include <utility>

#include <sys/stat.h>

#include "formats/coreml/package_folder.h"
#include "milane/package.h"
#include "runtime/ane/content_key.h"
#include "runtime/ane/deadline.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/file_copies.h"
#include "support/on_exit.h"

namespace milane::coreml {
namespace {

namespace fs = std::filesystem;

constexpr const char* cachedPackageName = "model.mlpackage";
constexpr const char* compiledModelName = "model.mlmodelc";

std::uint64_t inodeOf(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::uint64_t inodeInTurn(const ane::CacheEntry& entry, const fs::path& path) {
  const std::optional<FolderTurn> turn = entry.takeTurn();
  return inodeOf(path);
}

[[noreturn]] void failKeepingModel(const fs::path& folder, const std::system_error& error) {
  fail(Location::inFile(folder.string()), Code::outputFailed,
       "cannot keep Core ML's compiled model here: {}", error.code().message());
}

/// Returns the `.mlmodelc`, which is inside `workspace`. Core ML's own output goes, even after a
/// Hang.
fs::path compileInto(const std::shared_ptr<const TemporaryFolder>& workspace,
                     const std::shared_ptr<const Api>& api, const fs::path& package,
                     const Location& location) {
  return ane::withDeadline(ane::Work::compile, location, [workspace, api, package, location] {
    const AutoreleasePool pool(api->runtime);
    Id error = nullptr;
    const std::optional<fs::path> output =
        api->foundation.path(api->compile(api->foundation.folderUrl(package), &error));
    if (!output) failWith(*api, error, location, "compile");
    fs::path compiled = workspace->path() / compiledModelName;
    std::error_code notMoved;
    fs::rename(*output, compiled, notMoved);
    if (!notMoved) return compiled;
    const OnExit removeOutput([&] { fs::remove_all(*output, notMoved); });
    try {
      fs::copy(*output, compiled, fs::copy_options::recursive);  // It is on another volume.
    } catch (const std::system_error& failure) {
      failKeepingModel(compiled, failure);
    }
    return compiled;
  });
}

}  // namespace

CompiledModel::CompiledModel(std::shared_ptr<const Api> api, const Program& program,
                             Location location)
    : api_(std::move(api)), location_(std::move(location)) {
  const TemporaryFolder staged(ane::stagingFolder());
  savePackage(program, staged.path() / cachedPackageName);
  const ane::CacheEntry& entry = entry_.emplace(staged.path(), Route::coreMl);
  folder_ = entry.modelFolder() / compiledModelName;
  if (inodeInTurn(entry, folder_) == 0) replace(entry, 0);
  if (entry.isNew()) ane::trimCacheAfterAdding(entry);
}

CompiledModel::CompiledModel(std::shared_ptr<const Api> api, const fs::path& model)
    : api_(std::move(api)), location_(Location::inFile(model.string())) {
  std::error_code error;
  folder_ = fs::canonical(model, error);
  if (error) fail(location_, Code::unreadableFile, "cannot read it: {}", error.message());
  if (!formats::isPackage(folder_) && folder_.extension() != ".mlpackage") return;
  temporary_ = std::make_shared<const TemporaryFolder>();
  folder_ = compileInto(temporary_, api_, folder_, location_);
}

void CompiledModel::replace(const ane::CacheEntry& entry, Copy unwanted) const try {
  // It must be on the entry's volume, for the result to move in whole.
  const fs::path staging = entry.isTemporary() ? fs::path() : ane::stagingFolder();
  const auto workspace =
      std::make_shared<const TemporaryFolder>(staging.empty() ? entry.modelFolder() : staging);
  // Core ML names its output after the package, in a folder that all of the user's processes share.
  const fs::path original = entry.modelFolder() / cachedPackageName;
  const fs::path package =
      workspace->path() / (workspace->path().filename().string() + ".mlpackage");
  for (const fs::path& file : ane::filesUnder(original))
    ane::ensureCopy(file, package / file.lexically_relative(original));
  const fs::path compiled = compileInto(workspace, api_, package, location_);

  const std::optional<FolderTurn> turn = entry.takeTurn();
  const Copy present = inodeOf(folder_);
  if (present != 0 && present == unwanted) fs::rename(folder_, workspace->path() / "damaged");
  if (present == 0 || present == unwanted) fs::rename(compiled, folder_);
  sound_ = inodeOf(folder_);
} catch (const std::system_error& error) {
  failKeepingModel(folder_, error);
}

void CompiledModel::loadOrMend(llvm::function_ref<void()> load) const {
  if (!entry_) return load();
  const Copy tried = inodeInTurn(*entry_, folder_);
  try {
    load();
    sound_ = tried;
    return;
  } catch (const ane::Hang&) {
    throw;
  } catch (const DeviceError&) {
    const Copy present = inodeInTurn(*entry_, folder_);
    if (present != 0 && present == tried && present == sound_) throw;
    // Otherwise someone else has replaced it, perhaps in the middle of the load.
    if (present == 0 || present == tried) replace(*entry_, tried);
  }
  load();
}

}  // namespace milane::coreml
