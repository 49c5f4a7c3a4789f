#include "calls.h"

#include <chrono>
#include <set>

#include "support/diagnostics.h"
#include "support/interruption.h"
#include "support/on_exit.h"

namespace milane::python {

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
  const OnExit leave([&] { inUse->erase(exclusive); });

  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds patience(50);
  auto next = Clock::now() + patience;
  const nb::gil_scoped_release released;
  interruptibly(
      [&] {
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

void translateErrors() {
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
