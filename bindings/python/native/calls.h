// What goes on around a call from Python: its line, its warnings, the GIL and Ctrl-C.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "casts.h"
#include "support/location.h"
#include "tools/progress.h"

namespace milane::python {

/// The innermost line of Python outside the package.
Where callerLine();
Location callerLocation();

/// Hands it to `warnings`, which may throw. It needs no GIL.
void warn(const Diagnostic& warning);

/// Does `work` without the GIL, and stops it on Ctrl-C. Meanwhile, another such call with the same
/// `exclusive` object throws.
void withoutGil(llvm::function_ref<void()> work, const void* exclusive);

/// The same, for work that may have a result.
template <class Work>
auto patiently(const Work& work, const void* exclusive = nullptr) {
  if constexpr (std::is_void_v<decltype(work())>) {
    withoutGil(work, exclusive);
  } else {
    std::optional<decltype(work())> result;
    withoutGil([&] { result.emplace(work()); }, exclusive);
    return *std::move(result);
  }
}

/// Shows each activity on the terminal, if there is one.
std::function<void(std::string_view)> shownOn(tools::Progress& progress);

/// Makes C++'s errors arrive as those of errors.py, and lets Python end while other threads are in
/// calls.
void installHooks();

}  // namespace milane::python
