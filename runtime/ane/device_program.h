// One program on the Neural Engine, by either route.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/ane/program_cache.h"
#include "runtime/ane/route_model.h"
#include "support/location.h"

namespace milane::ane {

/// What every recorded model reports.
inline constexpr int usualQueueDepth = 127;

/// The device holds only so many programs. When it is full, the least recently run of this
/// process's is unloaded, and is loaded again when it is next run. Its requests stay valid.
class DeviceProgram {
 public:
  /// Loads `folder`/model.mil, and first compiles it unless the daemon has done so before. It keeps
  /// its own copy of the folder. `frameworks` must outlive this. Throws DeviceError, or Error if
  /// the folder cannot be read.
  DeviceProgram(const Frameworks& frameworks, const std::filesystem::path& folder,
                Route route = Route::automatic);
  DeviceProgram(const DeviceProgram&) = delete;
  ~DeviceProgram();

  /// Of the MIL file that it was given.
  const Location& location() const { return location_; }
  /// Never `automatic`.
  Route route() const { return route_; }
  /// The dictionary in which the loaded model describes its ports. It lives as long as this.
  Id attributes() const { return attributes_->get(); }
  /// How many requests may be in flight at once.
  int queueDepth() const { return queueDepth_; }

  /// Returns when the request's output surfaces are filled. Several threads may call it at once,
  /// with different requests. Needs an AutoreleasePool, and throws DeviceError.
  void evaluate(Id request) const;

 private:
  class Pin;
  class Residents;

  /// Sets `model_`. The caller holds `mutex_`.
  void bringOnDevice() const;
  void leaveDevice();

  const Frameworks& frameworks_;
  Location location_;
  Route route_;
  CacheEntry entry_;
  std::optional<Retained> attributes_;
  int queueDepth_ = 0;

  /// Held to load or unload, and to add a Pin.
  mutable std::mutex mutex_;
  /// Null while it is evicted. It does not change while there is a Pin.
  mutable std::unique_ptr<RouteModel> model_;
  mutable std::atomic<int> pins_ = 0;
  mutable std::atomic<std::uint64_t> lastUse_ = 0;
};

}  // namespace milane::ane
