#include "runtime/coreml/api.h"

#include <utility>

#include "runtime/ane/errors.h"

namespace milane::coreml {

Id makeConfiguration(const Api& api, const std::optional<std::string>& function,
                     const Location& location) {
  constexpr std::int64_t cpuAndNeuralEngine = 3;
  Id configuration = api.foundation.instance(api.configuration);
  api.setComputeUnits(configuration, cpuAndNeuralEngine);
  if (!function) return configuration;
  std::optional<Method<void(Id)>> setFunction;
  try {
    setFunction.emplace(api.configuration, "setFunctionName:");
  } catch (const DeviceError& missing) {
    failTooOld(location, fmt::format("choose the function '{}'", *function), missing);
  }
  (*setFunction)(configuration, api.foundation.string(*function));
  return configuration;
}

void failWith(const Api& api, Id error, const Location& location, std::string_view action) {
  const std::string words = api.foundation.errorText(error);
  Diagnostic problem =
      makeError(location, Code::deviceFailed, "Core ML could not {} this program: {}", action,
                words.empty() ? "it gave no reason" : words);
  if (words.find("unless the model type is ML Program") != std::string::npos) {
    problem.notes.push_back({problem.position,
                             "Core ML also says this when Apple's ANE compiler refuses the "
                             "function, or when it cannot write its own cache"});
  }
  throw DeviceError({std::move(problem)});
}

void failTooOld(const Location& location, std::string_view feature, const DeviceError& missing) {
  ane::failDevice(location, "Core ML cannot {} before macOS 15: {}", feature,
                  missing.diagnostics().front().message);
}

}  // namespace milane::coreml
