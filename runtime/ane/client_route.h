// The route through _ANEClient: Apple's daemon compiles a folder, and loads and runs the result.
#pragma once

#include <filesystem>
#include <string_view>

#include "ir/location.h"
#include "runtime/ane/frameworks.h"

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
};

/// A program that is loaded on the device for as long as this lives. Everything but the destructor
/// needs an AutoreleasePool, and throws DeviceError.
class ClientModel {
 public:
  /// Compiles `folder`/model.mil, unless the daemon has done so before. The folder and
  /// `frameworks` must outlive this.
  ClientModel(const Frameworks& frameworks, const std::filesystem::path& folder);
  ClientModel(const ClientModel&) = delete;
  ~ClientModel();

  /// Of the MIL file.
  const ir::Location& location() const { return location_; }
  /// The dictionary in which the loaded model describes its ports.
  Id attributes() const { return api_.attributes(model_.get()); }
  /// Returns when the request's output surfaces are filled.
  void evaluate(Id request) const;

 private:
  void compile() const;
  bool load(Id& error) const;
  [[noreturn]] void fail(std::string_view action, Id error) const;

  const Foundation& foundation_;
  ClientApi api_;
  ir::Location location_;
  Retained client_;
  Retained model_;
  Retained noOptions_;
};

}  // namespace milane::ane
