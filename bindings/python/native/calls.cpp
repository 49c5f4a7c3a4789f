#include "calls.h"

#include <atomic>
#include <chrono>
#include <set>
#include <thread>

#include "support/diagnostics.h"
#include "support/interruption.h"
#include "support/on_exit.h"

namespace milane::python {
namespace {

// Python ends a daemon thread that asks for the GIL during shutdown, in a way that C++ does not
// survive. So such a thread stops for good before it asks, and Python waits for that.
std::atomic<bool> isEnding = false;
std::atomic<int> threadsInCalls = 0;
thread_local int callDepth = 0;
thread_local bool endsPython = false;

void stopIfEnding() {
  if (!isEnding || endsPython) return;
  --threadsInCalls;
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

void stopOtherThreads() {
  isEnding = endsPython = true;
  const nb::gil_scoped_release released;
  for (int waits = 0; threadsInCalls > 0 && waits < 5000; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

Where callerLine() {
  static auto* const files = new std::set<std::string>;
  const nb::object frame = imported("milane.errors", "caller")();
  const auto file = nb::cast<nb::bytes>(frame[0]);
  return Where::current(files->emplace(file.c_str()).first->c_str(), nb::cast<unsigned>(frame[1]));
}

Location callerLocation() {
  const Where where = callerLine();
  return Location::inFile(where.file_name(), where.line());
}

void warn(const Diagnostic& warning) {
  // Its lock goes at once, since other threads may wait for that with the GIL.
  tools::hideProgress().unlock();
  const nb::gil_scoped_acquire gil;
  imported("milane.errors", "warn")(warning);
}

void withoutGil(llvm::function_ref<void()> work, const void* exclusive) {
  // The GIL guards it.
  static auto* const inUse = new std::set<const void*>;
  if (exclusive && !inUse->insert(exclusive).second)
    fail(callerLocation(), Code::usage, "another call is still using this object");
  if (callDepth++ == 0) ++threadsInCalls;
  const OnExit leave([&] {
    inUse->erase(exclusive);
    if (--callDepth == 0) --threadsInCalls;
  });

  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds patience(50);
  auto next = Clock::now() + patience;
  const nb::gil_scoped_release released;
  stopIfEnding();
  const OnExit beforeTheGil(stopIfEnding);
  interruptibly(
      [&] {
        stopIfEnding();
        if (Clock::now() < next) return;
        const nb::gil_scoped_acquire gil;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        next = Clock::now() + patience;
      },
      work);
}

std::function<void(std::string_view)> shownOn(tools::Progress& progress) {
  return [&progress](std::string_view activity) {
    pollInterruption();
    progress.show(std::string(activity));
  };
}

void installHooks() {
  imported("atexit", "register")(nb::cpp_function(stopOtherThreads));
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      std::vector<Diagnostic> problems = error.diagnostics();
      for (Diagnostic& problem : problems) {
        if (problem.position.file.empty()) problem.position = callerLocation().position();
      }
      const bool isDevice = dynamic_cast<const DeviceError*>(&error) != nullptr;
      const nb::object type = imported("milane.errors", isDevice ? "DeviceError" : "Error");
      PyErr_SetObject(type.ptr(), type(problems).ptr());
    }
  });
}

}  // namespace milane::python
