// What the direct routes to the Neural Engine share.
#pragma once

#include "runtime/ane/foundation.h"
#include "runtime/ane/objc.h"
#include "runtime/ane/request.h"
#include "runtime/ane/surface.h"

namespace milane::ane {

/// If one can be made, this machine has a Neural Engine. Several threads may use it at once.
struct Frameworks {
  /// Throws DeviceError, which says why there is no device.
  explicit Frameworks(Symbols symbols = openLibraries());

  /// Such as "h16g"; nothing if the framework does not say.
  std::optional<std::string> architecture() const;

  Runtime runtime;
  /// Comes first, so that a Mac with no Neural Engine is told just that.
  Class deviceInfo;
  Foundation foundation{runtime};
  SurfaceApi surfaces{runtime.symbols};
  RequestApi requests{runtime, foundation};
};

}  // namespace milane::ane
