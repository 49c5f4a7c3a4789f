#include "runtime/ane/in_memory_route.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "codegen/folder/model_folder.h"
#include "runtime/ane/errors.h"
#include "runtime/ane/file_copies.h"
#include "support/files/mapped_file.h"
#include "support/files/sources.h"

namespace milane::ane {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view modelPath = "@model_path/";

/// The text, and then the start of `key` spelt in spaces and newlines.
///
/// This route takes no key. The framework names the folder and the daemon's copy after a digest of
/// its own, which by one report leaves out the bytes of the weights. With the key in the text,
/// other weights or another build of macOS get another name whatever that digest covers.
std::string keyedText(const fs::path& folder, std::string_view key) {
  std::string text(MappedFile::open(folder / codegen::modelFileName).text());
  text += '\n';
  for (const char digit : key.substr(0, 32)) {
    for (int bit = 0; bit < 4; ++bit) text += (llvm::hexDigitValue(digit) >> bit & 1) ? ' ' : '\n';
  }
  return text + '\n';
}

/// The files under `folder` that `text` names.
std::vector<std::string> weightFilesOf(llvm::StringRef text, const fs::path& folder) {
  std::vector<std::string> names;
  const std::string opening = fmt::format("\"{}", modelPath);
  while (!(text = text.split(opening).second).empty()) {
    const std::string name = text.split('"').first.str();
    if (std::ranges::count(names, name) > 0) continue;
    const fs::path path = name;
    std::error_code ignored;
    // Any string may look like a path, and none may lead out of the folder.
    if (staysInside(path) && fs::is_regular_file(folder / path, ignored)) {
      names.push_back(name);
    }
  }
  return names;
}

[[noreturn]] void failNoFolder(std::string_view reason) {
  Diagnostic error =
      makeError({}, Code::deviceFailed,
                "the in-memory route needs a writable temporary folder, and {}", reason);
  error.fix = "make that folder writable, or use --route client";
  throw DeviceError({std::move(error)});
}

}  // namespace

InMemoryModel::InMemoryModel(const Frameworks& frameworks, const fs::path& folder,
                             const std::string& key)
    : RouteModel(frameworks.foundation),
      api_{frameworks.runtime},
      source_(folder),
      text_(keyedText(folder, key)),
      weightFiles_(weightFilesOf(text_, folder)),
      model_(api_.runtime, makeModel()),
      noOptions_(api_.runtime, foundation_.dictionary()) {}

InMemoryModel::~InMemoryModel() {
  const AutoreleasePool pool(api_.runtime);
  try {
    if (isLoaded_) attempt(api_.unload, model_.get(), defaultQos);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
  if (!temporaryInUse_) return;
  temporaryInUse_->leave([&] {
    std::error_code ignored;
    fs::remove_all(temporary_, ignored);
  });
}

/// The text must be NSData and not a string. The weights must be a dictionary, even if empty.
Id InMemoryModel::makeModel() const {
  std::vector<std::pair<std::string, Id>> weights;
  for (const std::string& name : weightFiles_) {
    const fs::path file = source_ / name;
    Id bytes = api_.mapFile(foundation_.string(file.string()));
    if (!bytes) failDevice({}, "Apple's framework cannot read {}", file.string());
    weights.emplace_back(
        std::string(modelPath) + name,
        foundation_.dictionary({{"offset", foundation_.number(0)}, {"data", bytes}}));
  }
  Id descriptor = api_.describe(foundation_.data(text_), foundation_.dictionary(weights),
                                /*optionsPlist=*/nullptr);
  if (!descriptor) failDevice({}, "Apple's framework made no _ANEInMemoryModelDescriptor");
  Id model = api_.modelWith(descriptor);
  if (!model) failDevice({}, "Apple's framework made no _ANEInMemoryModel");
  return model;
}

void InMemoryModel::prepare() {
  // The folder is removed in the end, so its name must not be empty or lead anywhere else.
  const std::string name = foundation_.text(api_.identifier(model_.get())).value_or("");
  const auto isPlain = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '-'; };
  if (name.empty() || !std::ranges::all_of(name, isPlain)) {
    failDevice({}, "Apple's framework calls this program '{}', which cannot name a folder", name);
  }
  const std::string parent = foundation_.text(api_.temporaryFolder()).value_or("");
  if (parent.empty()) failNoFolder("macOS gives none");
  temporary_ = fs::path(parent) / name;
  try {
    temporaryInUse_.emplace(parent, name);
    makePrivateFolder(temporary_);
    const FolderTurn turn(temporary_);
    ensureFile(temporary_ / codegen::modelFileName, text_);
    for (const std::string& file : weightFiles_) ensureCopy(source_ / file, temporary_ / file);
  } catch (const std::system_error& error) {
    failNoFolder(fmt::format("{} is not one: {}", parent, error.code().message()));
  }
}

bool InMemoryModel::isCompiled() const {
  return api_.isCompiled && (*api_.isCompiled)(model_.get());
}

bool InMemoryModel::purge() const {
  if (api_.purge) (*api_.purge)(model_.get());
  return api_.purge.has_value();
}

Failure InMemoryModel::compile() const {
  return attempt(api_.compile, model_.get(), defaultQos, noOptions_.get());
}

Failure InMemoryModel::load() {
  Failure failure = attempt(api_.load, model_.get(), defaultQos, noOptions_.get());
  isLoaded_ = !failure;
  return failure;
}

Id InMemoryModel::attributes() const { return api_.attributes(model_.get()); }

std::optional<int> InMemoryModel::queueDepth() const {
  if (!api_.queueDepth) return std::nullopt;
  return (*api_.queueDepth)(model_.get());
}

Failure InMemoryModel::evaluate(Id request) const {
  return attempt(api_.evaluate, model_.get(), defaultQos, noOptions_.get(), request);
}

}  // namespace milane::ane
