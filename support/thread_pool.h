// LLVM's pool of threads, under one name for all its releases.
#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/ThreadPool.h>

namespace milane::inline support {

#if LLVM_VERSION_MAJOR >= 19
using ThreadPool = llvm::DefaultThreadPool;
#else
using ThreadPool = llvm::ThreadPool;
#endif

}  // namespace milane::inline support
