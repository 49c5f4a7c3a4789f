// Spreading a loop over the processor's cores.
//
// The caller cuts its work into tasks without knowing how many threads there are, and each task
// writes results of its own. So the results are the same bytes with any number of threads.
#pragma once

#include <cstdint>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace milane::inline support {

/// Calls `task` with each of 0 to `count` - 1, in any order, and returns when all are done. If
/// tasks throw, the exception of the lowest one is passed on. While another loop has the threads,
/// such as an enclosing one, the caller does all the work.
///
/// The first loop of two or more tasks starts the threads: MILANE_THREADS in all, or one for each
/// core. It throws Error if that variable is no positive number.
void parallelFor(std::int64_t count, llvm::function_ref<void(std::int64_t)> task);

/// The same for the ranges of `grain` numbers, the last one perhaps shorter, that make up 0 to
/// `count` - 1. `last` is past the end.
void parallelRanges(std::int64_t count, std::int64_t grain,
                    llvm::function_ref<void(std::int64_t first, std::int64_t last)> task);

/// Simple steps, each about an addition's worth, that are worth handing to another thread.
inline constexpr std::int64_t elementsPerTask = 1 << 15;

/// The same for items that each take about `cost` such steps. Cheap ones share a task.
void parallelItems(std::int64_t count, std::int64_t cost,
                   llvm::function_ref<void(std::int64_t)> item);

}  // namespace milane::inline support
