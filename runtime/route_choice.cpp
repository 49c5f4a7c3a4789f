#include "runtime/route_choice.h"

#include <cstdlib>
#include <mutex>

#include <fmt/ranges.h>

#include "runtime/ane/errors.h"
#include "runtime/ane/machine.h"
#include "runtime/ane/route_model.h"
#include "runtime/coreml/package.h"
#include "runtime/known_answers.h"

namespace milane {
namespace runtime {
namespace {

/// The message of `error`, with its notes.
std::string reasonIn(const Error& error) {
  const Diagnostic& problem = error.diagnostics().front();
  std::string reason = problem.message;
  for (const Note& note : problem.notes) reason += fmt::format(" ({})", note.message);
  return reason;
}

std::optional<std::string> reasonOf(llvm::function_ref<void()> action) {
  try {
    action();
    return std::nullopt;
  } catch (const Error& error) {
    return reasonIn(error);
  }
}

/// Throws DeviceError on a machine where no route could help, with the one reason for that.
void requireMac() try { const ane::Frameworks frameworks; } catch (const ane::NoHardware&) {
  throw;
} catch (const DeviceError&) {
  if (reasonOf(coreml::requireInterface)) throw;
}

void requireInterface(Route route) {
  route == Route::coreMl ? coreml::requireInterface()
                         : ane::requireInterface(ane::Frameworks(), route);
}

void requireWorking(Route route) {
  requireInterface(route);
  requireKnownAnswer(route);
}

/// The first route that passes `check`. Otherwise throws DeviceError, with each route's reason.
Route firstRoute(llvm::function_ref<void(Route)> check) {
  requireMac();
  std::vector<std::string> reasons;
  for (const Route route : ane::allRoutes) {
    try {
      check(route);
      return route;
    } catch (const ane::Hang&) {
      throw;  // Every route ends in the same daemon.
    } catch (const Error& error) {
      reasons.push_back(fmt::format("{}: {}", toString(route), reasonIn(error)));
    }
  }
  Diagnostic error = makeError({}, Code::noDevice, "no route to the Neural Engine works. {}",
                               fmt::join(reasons, ". "));
  error.fix = "use --device cpu, or name a route with --route to skip this test";
  throw DeviceError({std::move(error)});
}

/// The mutex is never held during a test, so two threads may both make one.
struct WhatWorks {
  struct Form {
    Route route;
    bool Forms::* form;
    bool works;
  };

  /// What is known for the present library, with the lock on it.
  static std::pair<WhatWorks&, std::unique_lock<std::mutex>> get() {
    static WhatWorks& known = *new WhatWorks;
    static std::mutex& mutex = *new std::mutex;
    std::unique_lock lock(mutex);
    if (known.library != ane::standInLibrary()) known = {.library = ane::standInLibrary()};
    return {known, std::move(lock)};
  }

  std::optional<std::string> library{};
  std::optional<Route> route{};
  std::vector<Form> forms{};
};

}  // namespace

bool takes(Route route, bool Forms::* form) {
  if (const char* plain = std::getenv("MILANE_ANE_PLAIN"); plain && *plain) return false;
  {
    const auto [known, lock] = WhatWorks::get();
    for (const WhatWorks::Form& each : known.forms) {
      if (each.route == route && each.form == form) return each.works;
    }
  }
  bool works = true;
  try {
    requireKnownAnswer(route, form);
  } catch (const ane::Hang&) {
    throw;
  } catch (const Error&) {
    works = false;
  }
  WhatWorks::get().first.forms.push_back({route, form, works});
  return works;
}

void forgetWhatWorks() { WhatWorks::get().first = {}; }

}  // namespace runtime

std::string_view toString(Route route) {
  constexpr std::string_view names[] = {"auto", "client", "in-memory", "coreml"};
  return names[static_cast<int>(route)];
}

std::optional<std::string> whyNoAne() {
  return runtime::reasonOf([] { runtime::firstRoute(runtime::requireInterface); });
}

std::optional<std::string> tools::whyNoRoute(Route route) {
  return runtime::reasonOf([&] {
    if (route != Route::automatic) return runtime::requireWorking(route);
    runtime::firstRoute(runtime::requireWorking);
  });
}

// A failure is not remembered, since its cause may pass.
Route tools::chosenRoute() {
  if (const std::optional<Route> known = runtime::WhatWorks::get().first.route) return *known;
  const Route route = runtime::firstRoute(runtime::requireWorking);
  runtime::WhatWorks::get().first.route = route;
  return route;
}

}  // namespace milane
