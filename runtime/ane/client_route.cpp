#include "runtime/ane/client_route.h"

#include "runtime/ane/content_key.h"
#include "runtime/ane/errors.h"

namespace milane::ane {
namespace {

/// Darwin's QOS_CLASS_DEFAULT.
constexpr std::uint32_t defaultQos = 21;

constexpr const char* milFile = "model.mil";

}  // namespace

ClientModel::ClientModel(const Frameworks& frameworks, const std::filesystem::path& folder)
    : foundation_(frameworks.foundation),
      api_{frameworks.runtime},
      location_(ir::Location::inFile((folder / milFile).string())),
      client_(api_.runtime, api_.sharedConnection()),
      model_(api_.runtime,
             api_.modelAt(foundation_.folderUrl(folder), foundation_.string(contentKey(folder)))),
      noOptions_(api_.runtime, foundation_.dictionary()) {
  if (!client_.get()) failDevice(location_, "cannot connect to the Neural Engine's daemon");
  if (!model_.get()) failDevice(location_, "Apple's framework made no _ANEModel for this folder");

  Id error = nullptr;
  if (api_.isCompiled(client_.get(), model_.get())) {
    if (load(error)) return;
    // What the daemon kept may be damaged, or from before an update of macOS.
    api_.purge(client_.get(), model_.get());
  }
  compile();
  if (!load(error)) fail("load", error);
}

ClientModel::~ClientModel() {
  const AutoreleasePool pool(api_.runtime);
  try {
    Id error = nullptr;
    api_.unload(client_.get(), model_.get(), noOptions_.get(), defaultQos, &error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
}

void ClientModel::evaluate(Id request) const {
  Id error = nullptr;
  if (!api_.evaluate(client_.get(), model_.get(), noOptions_.get(), request, defaultQos, &error)) {
    fail("run", error);
  }
}

void ClientModel::compile() const {
  // Without these, the daemon looks for a model in Core ML's older format.
  Id options = foundation_.dictionary({
      {"kANEFModelType", foundation_.string("kANEFModelMIL")},
      {"kANEFNetPlistFilenameKey", foundation_.string(milFile)},
  });
  Id error = nullptr;
  if (!api_.compile(client_.get(), model_.get(), options, defaultQos, &error)) {
    fail("compile", error);
  }
}

/// Only the result says whether it worked: a load that succeeds may leave an object in `error`.
bool ClientModel::load(Id& error) const {
  error = nullptr;
  return api_.load(client_.get(), model_.get(), noOptions_.get(), defaultQos, &error);
}

void ClientModel::fail(std::string_view action, Id error) const {
  failDevice(location_, "Apple's framework could not {} this program: {}", action,
             foundation_.errorText(error).value_or("it gave no reason"));
}

}  // namespace milane::ane
