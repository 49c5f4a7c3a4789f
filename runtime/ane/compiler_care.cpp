#include "runtime/ane/compiler_care.h"

#include <fstream>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/ane/cache.h"
#include "runtime/ane/deadline.h"
#include "runtime/ane/errors.h"
#include "support/on_exit.h"

namespace milane::ane {
namespace {

namespace fs = std::filesystem;
using FileClock = fs::file_time_type::clock;

constexpr int fewestToExhaust = 100;
/// In the cache's folder. Its time is that of the last failure.
constexpr const char* failureName = "last-failed-compile";

struct CompileHistory {
  /// Never destroyed, since a static Model may load late.
  static CompileHistory& get() {
    static CompileHistory& history = *new CompileHistory;
    return history;
  }

  std::mutex mutex;
  int count = 0;
  bool isExhausted = false;
  std::optional<fs::file_time_type> lastFailure;
  std::map<std::string, std::shared_future<void>> underWay;
};

void waitOutLastFailure() {
  const std::chrono::duration<double> pause =
      secondsIn("MILANE_ANE_PAUSE").value_or(std::chrono::seconds(standInLibrary() ? 0 : 15));
  CompileHistory& history = CompileHistory::get();
  std::optional<fs::file_time_type> last;
  {
    const std::lock_guard lock(history.mutex);
    last = history.lastFailure;
  }
  if (const auto cache = tools::cacheFolder()) {
    std::error_code none;
    const fs::file_time_type shared = fs::last_write_time(*cache / failureName, none);
    if (!none) last = std::max(last.value_or(shared), shared);
  }
  // A clock that was set back must not make the wait longer.
  if (last)
    std::this_thread::sleep_for(pause - (FileClock::now() - std::min(*last, FileClock::now())));
}

/// Returns whether the process has run out of compiles.
bool noteFailure(const AppleError& failure) {
  if (const auto cache = tools::cacheFolder()) std::ofstream(*cache / failureName) << '\n';
  CompileHistory& history = CompileHistory::get();
  const std::lock_guard lock(history.mutex);
  history.lastFailure = FileClock::now();
  return history.isExhausted |=
         history.count >= fewestToExhaust && failure.kind() == AppleError::Kind::unknown;
}

void countCompile(const Location& location) {
  CompileHistory& history = CompileHistory::get();
  const std::lock_guard lock(history.mutex);
  history.count += !history.isExhausted;
  if (!history.isExhausted) return;
  Diagnostic error = makeError(
      location, Code::deviceFailed,
      "Apple's compiler failed for no reason at compile {} of this process, which is how it is "
      "reported to run out; another could crash the process",
      history.count);
  error.fix = "start the program again: what has been compiled stays in the cache";
  throw DeviceError({std::move(error)});
}

void compileNow(const TimedModel& model, const Location& location) {
  using enum AppleError::Kind;
  for (bool isLast = false;; isLast = true) {
    waitOutLastFailure();
    countCompile(location);
    const Failure failure = model.compile();
    if (!failure) return;
    if (noteFailure(*failure)) countCompile(location);
    const bool mayPass =
        failure->kind() == compilerCrash || failure->kind() == unknown || failure->isTransient();
    if (isLast || !mayPass) failure->raise(location, "compile");
  }
}

}  // namespace

void compileWithCare(const TimedModel& model, const std::string& key, const Location& location) {
  CompileHistory& history = CompileHistory::get();
  std::promise<void> done;
  for (;;) {
    std::unique_lock lock(history.mutex);
    const auto [entry, isOurs] = history.underWay.try_emplace(key);
    if (isOurs) {
      entry->second = done.get_future();
      break;
    }
    const std::shared_future<void> other = entry->second;
    lock.unlock();
    await(other, Work::compile, location);
  }
  const OnExit leave([&] {
    const std::lock_guard lock(history.mutex);
    history.underWay.erase(key);
    done.set_value();
  });
  if (!model.isCompiled()) compileNow(model, location);
}

void forgetCompiles() {
  CompileHistory& history = CompileHistory::get();
  const std::lock_guard lock(history.mutex);
  history.count = 0;
  history.isExhausted = false;
  history.lastFailure.reset();
}

}  // namespace milane::ane
