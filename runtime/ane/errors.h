// Throwing DeviceError.
#pragma once

#include <string>

#include "support/diagnostics.h"

namespace milane::ane {

/// Apple's compiler refused the program, crashed on it, or failed with an unknown error.
struct CompilerRefusal : DeviceError {
  using DeviceError::DeviceError;
};

/// macOS says that this machine has no Neural Engine, so no route can reach one.
struct NoHardware : DeviceError {
  using DeviceError::DeviceError;
};

/// A call into Apple's frameworks did not return in time, and may still be going on.
struct Hang : DeviceError {
  using DeviceError::DeviceError;
};

/// There is no Neural Engine that we can use. `reason` is what `whyNoAne` returns.
[[noreturn]] inline void failNoDevice(const std::string& reason) {
  throw DeviceError({makeError({}, Code::noDevice, "{}", reason)});
}

/// There is one, and a request to it went wrong.
template <class... Args>
[[noreturn]] void failDevice(const Location& location, fmt::format_string<Args...> format,
                             Args&&... args) {
  throw DeviceError({makeError(location, Code::deviceFailed, format, std::forward<Args>(args)...)});
}

}  // namespace milane::ane
