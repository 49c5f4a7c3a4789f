#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include <llvm/ADT/StringRef.h>
#include <unistd.h>

#include "support/diagnostics.h"
#include "support/thread_pool.h"

namespace milane::inline support {
namespace {

using std::int64_t;
using Clock = std::chrono::steady_clock;

/// How long a thread stays awake with nothing to do. Waking it takes as long as many a loop does.
constexpr std::chrono::microseconds moment(200);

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

/// The caller waits only for tasks that have begun, so a helper that comes late costs nothing.
class Loop {
 public:
  Loop(int64_t count, int threads, llvm::function_ref<void(int64_t)> task)
      : count_(count), task_(task), taken_(std::min<int64_t>(threads, count)) {}

  /// Each thread starts on a share of its own, whose data the last loop may have left in its cache,
  /// and then helps with the others.
  void work(int64_t thread) {
    const int64_t shares = std::ssize(taken_);
    for (int64_t i = 0; i < shares; ++i) {
      const int64_t share = (thread + i) % shares;
      const int64_t first = share * count_ / shares, last = (share + 1) * count_ / shares;
      for (int64_t index = first + taken_[share]++; index < last; index = first + taken_[share]++)
        run(index);
    }
  }

  void finish() {
    for (const auto end = Clock::now() + moment; done_ < count_ && Clock::now() < end;)
      std::this_thread::yield();
    for (int64_t done = done_; done < count_; done = done_) done_.wait(done);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void run(int64_t index) {
    try {
      if (index < failedAt_) task_(index);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (index < failedAt_) failure_ = std::current_exception();
      failedAt_ = std::min(index, failedAt_.load());
    }
    if (++done_ == count_) done_.notify_one();
  }

  const int64_t count_;
  const llvm::function_ref<void(int64_t)> task_;
  /// How many tasks of each share.
  std::vector<std::atomic<int64_t>> taken_;
  std::atomic<int64_t> done_ = 0, failedAt_ = count_;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

/// Owns the threads, and joins them when the process ends. The child of a `fork` has none.
class Helpers {
 public:
  Helpers() = default;
  Helpers(const Helpers&) = delete;
  ~Helpers() {
    if (getpid() == process_) delete pool_;
  }

  void run(int64_t count, llvm::function_ref<void(int64_t)> task) {
    if (count_ == 0 || isTaken_.exchange(true) || getpid() != process_) {
      for (int64_t index = 0; index < count; ++index) task(index);
      return;
    }
    const auto loop = std::make_shared<Loop>(count, count_ + 1, task);
    offer(loop, std::min<int64_t>(count_, count - 1));
    loop->work(0);
    isTaken_ = false;
    loop->finish();
  }

 private:
  void offer(const std::shared_ptr<Loop>& loop, int64_t wanted) {
    {
      const std::lock_guard lock(mutex_);
      latest_ = loop;
    }
    ++offers_;
    while (awake_ < wanted) {
      pool_->async([this, thread = ++awake_] { help(thread); });
    }
  }

  void help(int64_t thread) {
    int64_t seen = 0;
    for (auto end = Clock::now() + moment; offers_ != seen || Clock::now() < end;) {
      if (offers_ == seen) {
        std::this_thread::yield();
        continue;
      }
      seen = offers_;
      std::unique_lock lock(mutex_);
      const std::shared_ptr<Loop> loop = latest_;
      lock.unlock();
      loop->work(thread);
      end = Clock::now() + moment;
    }
    --awake_;
  }

  std::mutex mutex_;
  std::shared_ptr<Loop> latest_;
  std::atomic<int64_t> offers_ = 0, awake_ = 0;
  const int count_ = threadCount() - 1;
  const pid_t process_ = getpid();
  ThreadPool* const pool_ = new ThreadPool(llvm::hardware_concurrency(std::max(count_, 1)));
  std::atomic<bool> isTaken_ = false;
};

}  // namespace

void parallelFor(int64_t count, llvm::function_ref<void(int64_t)> task) {
  if (count == 1) task(0);
  if (count <= 1) return;
  static Helpers helpers;
  helpers.run(count, task);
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

}  // namespace milane::inline support
