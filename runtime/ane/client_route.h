// The route through _ANEClient: Apple's daemon compiles a folder, and loads and runs the result.
#pragma once

#include "runtime/ane/route_model.h"

namespace milane::ane {

struct ClientApi {
  /// Takes the model, options, a quality of service and a place for an NSError.
  using Command = Method<bool(Id, Id, std::uint32_t, Id*)>;

  const Runtime& runtime;

  Class client{runtime, "_ANEClient", Class::checked};
  ClassMethod<Id()> sharedConnection{client, "sharedConnection"};
  Method<bool(Id)> isCompiled{client, "compiledModelExistsFor:"};
  Method<void(Id)> purge{client, "purgeCompiledModel:"};
  Command compile{client, "compileModel:options:qos:error:"};
  Command load{client, "loadModel:options:qos:error:"};
  Command unload{client, "unloadModel:options:qos:error:"};
  Method<bool(Id, Id, Id, std::uint32_t, Id*)> evaluate{
      client, "evaluateWithModel:options:request:qos:error:"};

  Class model{runtime, "_ANEModel", Class::checked};
  ClassMethod<Id(Id, Id)> modelAt{model, "modelAtURL:key:"};
  Method<Id()> attributes{model, "modelAttributes"};
  std::optional<Method<std::int8_t()>> queueDepth =
      optionalMethod<std::int8_t()>(model, "queueDepth");
};

/// For `compile`. Without them, the daemon looks for a model in Core ML's older format.
Id optionsForMil(const Foundation& foundation);

class ClientModel final : public RouteModel {
 public:
  ClientModel(const Frameworks& frameworks, const std::filesystem::path& folder,
              const std::string& key);
  ~ClientModel() override;

  bool isCompiled() const override;
  bool purge() const override;
  Failure compile() const override;
  Failure load() override;
  Id attributes() const override;
  std::optional<int> queueDepth() const override;
  Failure evaluate(Id request) const override;

 private:
  ClientApi api_;
  Retained client_;
  Retained model_;
  Retained noOptions_;
  bool isLoaded_ = false;
};

}  // namespace milane::ane
