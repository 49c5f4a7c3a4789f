// Letting a host, such as Python, stop long work.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

namespace milane::inline support {

/// Does `work`, during which `pollInterruption` on this thread calls `poll`, which may throw.
void interruptibly(llvm::function_ref<void()> poll, llvm::function_ref<void()> work);

/// Call it often, and only where an exception leaves nothing half changed.
void pollInterruption();

}  // namespace milane::inline support
