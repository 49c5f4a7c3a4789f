#include "tools/doctor/outcome.h"

#include <fmt/format.h>

#include "runtime/ane/errors.h"

namespace milane::probing {

std::string_view nameOf(Verdict verdict) {
  constexpr std::string_view names[] = {"accepted", "refused", "wrong-numbers", "differs",
                                        "skipped",  "failed",  "crashed",       "hung"};
  return names[static_cast<int>(verdict)];
}

std::string reasonOf(const Error& error) {
  const Diagnostic& problem = error.diagnostics().front();
  std::string reason = problem.message;
  for (const Note& note : problem.notes) reason += fmt::format(" ({})", note.message);
  return reason;
}

Outcome outcomeOf(const std::function<Outcome(bool& didLoad)>& attempt) {
  bool didLoad = false;
  try {
    return attempt(didLoad);
  } catch (const ane::Hang& hang) {
    return {Verdict::hung, reasonOf(hang), false};
  } catch (const DeviceError& error) {
    // A crash of the compiler's service, or a lack of memory, has other words.
    const auto says = [&](const char* words) {
      return error.diagnostics().front().message.find(words) != std::string::npos;
    };
    const bool isRefusal =
        says("ANECCompile() FAILED") || says("InvalidMILProgram") || says("CompilationFailure");
    return {isRefusal ? Verdict::refused : Verdict::failed, reasonOf(error), didLoad};
  }
}

}  // namespace milane::probing
