// What a loaded model says about its ports. It has the last word on their order and strides.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "milane/program.h"
#include "runtime/ane/foundation.h"
#include "support/location.h"
#include "target/port_layout.h"

namespace milane::ane {

struct ReportedPort {
  /// As in the MIL text.
  std::string name;
  /// What a request calls it. This is not its position in the MIL text.
  std::int64_t symbol = 0;
  DType dtype = fp16;
  /// Each element has a place of its own, inside `layout.bytes`.
  target::PortLayout layout{};
  /// The device updates its surface in place.
  bool isState = false;

  bool operator==(const ReportedPort&) const = default;
};

struct ReportedProcedure {
  /// That of its function.
  std::string name;
  std::int64_t id = 0;
  std::vector<ReportedPort> inputs{};
  std::vector<ReportedPort> outputs{};

  bool operator==(const ReportedProcedure&) const = default;
};

/// Reads a model's `modelAttributes`. Throws DeviceError at `location` if anything is missing or
/// makes no sense.
std::vector<ReportedProcedure> readProcedures(const Foundation& foundation, Id attributes,
                                              const Location& location);

/// Throws DeviceError unless `reported` holds the elements of `port`, in the same order.
void requireSameTensor(const ReportedPort& reported, const Port& port, const Location& location);

}  // namespace milane::ane
