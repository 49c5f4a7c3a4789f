#include "runtime/ane/deadline.h"

#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "runtime/ane/errors.h"
#include "support/thread_pool.h"

namespace milane::ane {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr const char* timeoutVariable = "MILANE_ANE_TIMEOUT";

struct Patience {
  const char* action;
  Seconds limit;
};

/// In the order of Work. Compiles of 15 minutes are reported, and Core ML compiles as it loads.
constexpr Patience patience[] = {
    {"compile", 60min}, {"load", 60min}, {"run", 1min}, {"look up", 1min}, {"unload", 1min}};

Seconds limitOn(Work work) {
  return secondsIn(timeoutVariable).value_or(patience[static_cast<int>(work)].limit);
}

}  // namespace

std::optional<Seconds> secondsIn(const char* variable) {
  constexpr double most = 1e6;
  const char* text = std::getenv(variable);
  if (!text || !*text) return std::nullopt;
  double seconds = 0;
  if (llvm::to_float(text, seconds) && seconds >= 0 && seconds <= most) return Seconds(seconds);
  fail({}, Code::badOption, "{} must be from 0 to {} seconds, but is '{}'", variable, most, text);
}

void await(const std::shared_future<void>& result, Work work, const Location& location) {
  const Seconds limit = limitOn(work);
  if (limit == 0s || result.wait_for(limit) == std::future_status::ready) return result.get();
  Diagnostic error =
      makeError(location, Code::deviceFailed,
                "Apple's framework was asked to {} this program, and gave no answer in {} s",
                patience[static_cast<int>(work)].action, limit.count());
  error.fix = fmt::format("try again; if the model just needs longer, set {} to more seconds",
                          timeoutVariable);
  throw Hang({std::move(error)});
}

void runWithDeadline(Work work, const Location& location, llvm::unique_function<void()> call) {
  if (limitOn(work) == 0s) return call();
  // Its threads start as they are needed. It is never destroyed, which would wait for a hung call.
  static ThreadPool& pool = *new ThreadPool(llvm::hardware_concurrency(1024));
  const auto task = std::make_shared<std::packaged_task<void()>>(
      [call = std::move(call)]() mutable { std::exchange(call, nullptr)(); });
  const std::shared_future<void> result = task->get_future();
  pool.async([task] { (*task)(); });
  await(result, work, location);
}

}  // namespace milane::ane
