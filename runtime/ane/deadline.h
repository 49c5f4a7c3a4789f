// Giving up on a call into Apple's frameworks, any of which may hang.
#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <type_traits>

#include <llvm/ADT/FunctionExtras.h>

#include "support/location.h"

namespace milane::ane {

/// What a call does, which decides how long it may take. MILANE_ANE_TIMEOUT overrides that.
enum class Work { compile, load, run, lookUp, unload };

/// Waits for `result`. Throws Hang at `location` if it does not come in time.
void await(const std::shared_future<void>& result, Work work, const Location& location);

/// Makes `call` on another thread, destroys it there, and throws what it throws. After a Hang the
/// call goes on, so it must own all that it uses.
void runWithDeadline(Work work, const Location& location, llvm::unique_function<void()> call);

/// The same for a call with a result.
template <class Call>
auto withDeadline(Work work, const Location& location, Call call) {
  // Were it const, moving the call would copy it, and LLVM 14 never destroys what it moves from.
  auto result = std::make_shared<std::optional<std::invoke_result_t<Call&>>>();
  runWithDeadline(work, location,
                  [result, call = std::move(call)]() mutable { result->emplace(call()); });
  return std::move(**result);
}

/// The seconds in an environment variable; nothing if it is not set. Throws Error.
std::optional<std::chrono::duration<double>> secondsIn(const char* variable);

}  // namespace milane::ane
