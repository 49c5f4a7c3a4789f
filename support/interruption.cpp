#include "support/interruption.h"

#include <llvm/Support/SaveAndRestore.h>

namespace milane::inline support {
namespace {

thread_local llvm::function_ref<void()> currentPoll;

}  // namespace

void interruptibly(llvm::function_ref<void()> poll, llvm::function_ref<void()> work) {
  const llvm::SaveAndRestore<llvm::function_ref<void()>> outer(currentPoll, poll);
  work();
}

void pollInterruption() {
  if (currentPoll) currentPoll();
}

}  // namespace milane::inline support
