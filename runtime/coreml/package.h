// A model that Core ML has compiled.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "milane/program.h"
#include "runtime/coreml/compute_plan.h"
#include "support/location.h"

namespace milane::coreml {

/// Throws DeviceError unless Core ML is here, with the classes and methods that every run needs.
void requireInterface();

/// Copies share it. Everything throws DeviceError, or Error if a file cannot be read or written.
class Package {
 public:
  /// Of ANE steps, one in each function. Ports of a kind that Core ML lacks are adapted. What Core
  /// ML makes of it stays in milane's cache. Failures are reported at `location`.
  Package(const Program& program, const Location& location);
  /// Of an `.mlpackage` or an `.mlmodelc`, as it is.
  explicit Package(const std::filesystem::path& folder);

  /// For the CPU and the Neural Engine. An empty `function` is the default one. Nothing before
  /// macOS 14.4, which does not tell, or if Core ML gives no op a device.
  std::optional<ComputePlan> plan(const std::string& function) const;

  struct Impl;
  const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace milane::coreml
