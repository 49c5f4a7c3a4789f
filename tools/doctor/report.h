// The doctor's report, as it grows.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/doctor/doctor.h"
#include "tools/doctor/examine.h"

namespace milane::probing {

struct RouteState {
  std::string name;
  /// Nothing if it works.
  std::optional<std::string> problem;
};

struct Machine {
  std::string system{}, processor{};
  std::optional<Chip> chip{};
  /// Empty if there is none, and then `problem` says why.
  std::string device{};
  std::optional<std::string> problem{};
  bool isTestDouble = false;
  std::vector<RouteState> routes{};
  /// The one that the probes take.
  std::string route{};
};

/// How the report reaches the device and the clock.
struct Examiner {
  std::function<Outcome(const Probe&)> examine;
  /// Called between a probe that did not load and the next.
  std::function<void()> pause;
};

/// Runs the probes, unless `machine` has a problem.
tools::Checkup runCheckup(const Machine& machine, const Examiner& examiner,
                          const std::function<void(std::string_view)>& onText);

}  // namespace milane::probing
