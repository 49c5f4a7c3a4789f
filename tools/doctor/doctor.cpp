#include "tools/doctor/doctor.h"

#include <thread>

#include "runtime/ane/host.h"
#include "runtime/ane/libraries.h"
#include "runtime/ane/machine.h"
#include "tools/doctor/report.h"

namespace milane::tools {

Checkup doctor(const DoctorOptions& options) {
  probing::Machine machine{.system = osBuild(),
                           .processor = ane::processorName(),
                           .chip = ane::hostChip(),
                           .problem = whyNoAne(),
                           .isTestDouble = ane::standInLibrary().has_value()};
  Route route = options.route;
  if (!machine.problem) {
    machine.device = aneDescription();
    for (const Route candidate : {Route::client, Route::inMemory}) {
      machine.routes.push_back({std::string(toString(candidate)), whyNoRoute(candidate)});
      if (route == Route::automatic && !machine.routes.back().problem) route = candidate;
    }
    // Where no route gives the right answer, the probes tell what is wrong with it.
    if (route == Route::automatic) route = Route::client;
    machine.route = toString(route);
  }

  const auto pause = options.pause.value_or(std::chrono::seconds(machine.isTestDouble ? 0 : 15));
  const auto examine = [&](const probing::Probe& probe) {
    return probing::examine(probe, {.device = Device::ane, .route = route});
  };
  return probing::runCheckup(machine, {examine, [=] { std::this_thread::sleep_for(pause); }},
                             options.onText);
}

}  // namespace milane::tools
