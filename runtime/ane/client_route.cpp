#include "runtime/ane/client_route.h"

#include "codegen/folder/model_folder.h"
#include "runtime/ane/errors.h"

namespace milane::ane {

ClientModel::ClientModel(const Frameworks& frameworks, const std::filesystem::path& folder,
                         const std::string& key)
    : RouteModel(frameworks.foundation),
      api_{frameworks.runtime},
      client_(api_.runtime, api_.sharedConnection()),
      model_(api_.runtime, api_.modelAt(foundation_.folderUrl(folder), foundation_.string(key))),
      noOptions_(api_.runtime, foundation_.dictionary()) {
  if (!client_.get()) failDevice({}, "cannot connect to the Neural Engine's daemon");
  if (!model_.get()) failDevice({}, "Apple's framework made no _ANEModel for {}", folder.string());
}

ClientModel::~ClientModel() {
  if (!isLoaded_) return;
  const AutoreleasePool pool(api_.runtime);
  try {
    attempt(api_.unload, client_.get(), model_.get(), noOptions_.get(), defaultQos);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody could act on it.
  }
}

bool ClientModel::isCompiled() const { return api_.isCompiled(client_.get(), model_.get()); }

bool ClientModel::purge() const {
  api_.purge(client_.get(), model_.get());
  return true;
}

Id optionsForMil(const Foundation& foundation) {
  return foundation.dictionary({
      {"kANEFModelType", foundation.string("kANEFModelMIL")},
      {"kANEFNetPlistFilenameKey", foundation.string(std::string(codegen::modelFileName))},
  });
}

Failure ClientModel::compile() const {
  return attempt(api_.compile, client_.get(), model_.get(), optionsForMil(foundation_), defaultQos);
}

Failure ClientModel::load() {
  Failure failure = attempt(api_.load, client_.get(), model_.get(), noOptions_.get(), defaultQos);
  isLoaded_ = !failure;
  return failure;
}

Id ClientModel::attributes() const { return api_.attributes(model_.get()); }

std::optional<int> ClientModel::queueDepth() const {
  if (!api_.queueDepth) return std::nullopt;
  return (*api_.queueDepth)(model_.get());
}

Failure ClientModel::evaluate(Id request) const {
  return attempt(api_.evaluate, client_.get(), model_.get(), noOptions_.get(), request, defaultQos);
}

}  // namespace milane::ane
