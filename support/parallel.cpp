// LLVM's pools put their threads to sleep between loops, and waking one takes longer than most ops
// of a model do. These threads wait awake for a moment first.
#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Threading.h>

#include "support/diagnostics.h"

namespace milane::ir {
namespace {

using std::int64_t;

int threadCount() {
  constexpr int mostThreads = 1024;
  const char* given = std::getenv("MILANE_THREADS");
  if (!given || !*given)
    return static_cast<int>(llvm::hardware_concurrency().compute_thread_count());
  int count = 0;
  if (llvm::StringRef(given).getAsInteger(10, count) || count < 1 || count > mostThreads) {
    fail({}, Code::badOption, "MILANE_THREADS must be a number from 1 to {}, but is '{}'",
         mostThreads, given);
  }
  return count;
}

class Loop {
 public:
  Loop(int64_t count, llvm::function_ref<void(int64_t)> task) : count_(count), task_(task) {}

  /// Takes tasks until none is left. They are taken in order, so none below a failed one is missed.
  void work() {
    for (int64_t index = next_++; index < count_; index = next_++) {
      try {
        task_(index);
      } catch (...) {
        next_ = count_;
        const std::lock_guard lock(failing_);
        if (failure_ && failedAt_ < index) continue;
        failure_ = std::current_exception();
        failedAt_ = index;
      }
    }
  }

  void passOnFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const int64_t count_;
  const llvm::function_ref<void(int64_t)> task_;
  std::atomic<int64_t> next_ = 0;
  std::mutex failing_;
  std::exception_ptr failure_;
  int64_t failedAt_ = 0;
};

/// A loop waits only for the helpers that joined it, so it also ends where there are none, as in
/// the child of a `fork`.
class Helpers {
 public:
  explicit Helpers(int count) {
    try {
      for (int i = 0; i < count; ++i) std::thread(&Helpers::serve, this).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do.
    }
  }

  void run(Loop& loop) {
    if (isTaken_.exchange(true)) return loop.work();
    loop_ = &loop;
    ++round_;
    round_.notify_all();
    loop.work();
    loop_ = nullptr;
    while (working_ > 0) std::this_thread::yield();
    isTaken_ = false;
  }

 private:
  [[noreturn]] void serve() {
    constexpr std::chrono::microseconds awake{500};
    for (unsigned seen = 0;;) {
      const auto bedtime = std::chrono::steady_clock::now() + awake;
      while (round_ == seen && std::chrono::steady_clock::now() < bedtime)
        std::this_thread::yield();
      round_.wait(seen);
      seen = round_;
      ++working_;
      if (Loop* loop = loop_) loop->work();
      --working_;
    }
  }

  std::atomic<bool> isTaken_ = false;
  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<unsigned> round_ = 0;
  std::atomic<int> working_ = 0;
};

}  // namespace

void parallelFor(int64_t count, llvm::function_ref<void(int64_t)> task) {
  if (count == 1) task(0);
  if (count <= 1) return;
  static auto* const helpers = new Helpers(threadCount() - 1);  // Never freed: they never end.
  Loop loop(count, task);
  helpers->run(loop);
  loop.passOnFailure();
}

void parallelRanges(int64_t count, int64_t grain, llvm::function_ref<void(int64_t, int64_t)> task) {
  parallelFor((count + grain - 1) / grain,
              [&](int64_t i) { task(i * grain, std::min((i + 1) * grain, count)); });
}

void parallelItems(int64_t count, int64_t cost, llvm::function_ref<void(int64_t)> item) {
  parallelRanges(count, elementsPerTask / std::clamp<int64_t>(cost, 1, elementsPerTask),
                 [&](int64_t first, int64_t last) {
                   for (int64_t i = first; i < last; ++i) item(i);
                 });
}

}  // namespace milane::ir
