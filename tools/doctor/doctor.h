// Finding out what this machine's Neural Engine does with programs whose answers are known.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "milane/model.h"

namespace milane::tools {

struct DoctorOptions {
  Route route = Route::automatic;
  /// After a program that does not compile or load, since a burst of those can stall Apple's
  /// compiler for the whole machine. By default 15 seconds, and none with the test double.
  std::optional<std::chrono::seconds> pause{};
  /// Gets the report as text for people, in whole lines, as soon as each is known.
  std::function<void(std::string_view)> onText{};
};

/// Nothing in it, or in the text, holds the user's name or home folder.
struct Checkup {
  /// Why models cannot run on the Neural Engine here; nothing if the basic probes all passed.
  std::optional<std::string> problem;
  /// The report that docs/running-on-a-mac.md describes.
  std::string json;
};

/// Runs every probe, which may take a few minutes. What the device does wrong is reported, not
/// thrown. Throws Error if there is no temporary folder to write to.
Checkup doctor(const DoctorOptions& options = {});

}  // namespace milane::tools
