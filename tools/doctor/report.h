// The doctor's report, as it grows.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/doctor/doctor.h"
#include "tools/doctor/examinations.h"

namespace milane::probing {

/// What is known without calling Apple's frameworks.
struct Machine {
  std::string system{}, processor{};
  std::optional<Chip> chip{};
  bool isTestDouble = false;
};

/// How the report reaches the device and the clock.
struct Examiner {
  /// The setting has a model only for that model's own examinations.
  std::function<Outcome(const Examination&, const Setting&)> examine;
  /// Called between a program that did not load and the next.
  std::function<void()> pause;
};

/// Looks for the device, tests the routes and runs the probes. `only` is as in DoctorOptions, and
/// the setting's route may be `automatic`.
tools::Checkup runCheckup(const Machine& machine, const Setting& setting,
                          const std::vector<std::string>& only, const Examiner& examiner,
                          const std::function<void(std::string_view)>& onText);

}  // namespace milane::probing
