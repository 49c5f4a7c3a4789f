// What a Package holds.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime/coreml/adapted_ports.h"
#include "runtime/coreml/api.h"
#include "runtime/coreml/compiled_model.h"
#include "runtime/coreml/package.h"

namespace milane::coreml {

struct Package::Impl {
  Impl(const AdaptedProgram& adapted, Location at);
  explicit Impl(const std::filesystem::path& folder);

  /// One of the package's functions, or a name that Core ML will refuse.
  struct Choice {
    std::string name;
    /// The configuration's `functionName`, which only a model that lists its functions takes.
    std::optional<std::string> configured{};
    PortChanges changes{};
  };

  /// Calls `load`, which has Core ML open `function`, as CompiledModel::loadOrMend does. An empty
  /// `function` is the default one.
  void open(const std::string& function, llvm::function_ref<void(const Choice&)> load) const;

  std::shared_ptr<const Api> api = std::make_shared<const Api>();
  Location location;
  CompiledModel compiled;
  std::map<std::string, PortChanges> functions;
  std::string defaultFunction = "main";
};

}  // namespace milane::coreml
