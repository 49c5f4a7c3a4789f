// What this machine has, for reports.
#pragma once

#include <optional>
#include <string>

#include "milane/model.h"

namespace milane::tools {

/// Why `route` does not work here; nothing if it does. Each call checks the route's classes and
/// methods, then loads and runs a small program and compares its values. For `automatic`, why
/// none works.
std::optional<std::string> whyNoRoute(Route route);

/// What `Route::automatic` stands for here. It is found once in a process. Throws DeviceError if
/// no route works.
Route chosenRoute();

/// "macOS 26.1 (25B78)"; on another system, the kernel's name and release.
std::string osBuild();

/// What `Device::ane` reaches here, for reports: "Apple Neural Engine (h16g)", or words that say
/// that it is the test double. Throws DeviceError if there is none.
std::string aneDescription();

}  // namespace milane::tools
