// A program that is loaded through `_ANEClient` with no cache, retry or packing.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runtime/ane/client_route.h"
#include "runtime/ane/frameworks.h"

namespace milane::probing {

/// Needs an AutoreleasePool for as long as it lives. Everything throws DeviceError.
class BareProgram {
 public:
  /// Compiles and loads `folder/model.mil`.
  BareProgram(const ane::Frameworks& frameworks, const std::filesystem::path& folder);
  BareProgram(const BareProgram&) = delete;
  /// Unloads it, and purges the daemon's copy.
  ~BareProgram();

  /// Makes a call that ends with a quality of service and an `NSError**`. Gives Apple's answer if
  /// it fails.
  template <class Call, class... Args>
  std::optional<std::string> whyNot(const Call& call, Args... args) const {
    ane::Id error = nullptr;
    if (call(client, model, args..., ane::defaultQos, &error)) return std::nullopt;
    return answerIn(error);
  }

  /// For a function with one input and one output.
  struct Procedure {
    std::int64_t id, input, output;
  };
  Procedure procedure(const char* function) const;

  const ane::Foundation& foundation;
  const ane::ClientApi api;
  ane::Id client, model;

 private:
  std::string answerIn(ane::Id error) const;
};

}  // namespace milane::probing
