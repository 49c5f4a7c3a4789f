// One program on the Neural Engine, by either direct route.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "runtime/ane/program_cache.h"
#include "runtime/ane/route_model.h"
#include "support/location.h"

namespace milane::ane {

/// What every recorded model reports.
inline constexpr int usualQueueDepth = 127;

/// Whether the caller has another form of the program to fall back on. If so, a refusal by Apple's
/// compiler stays in the cache, and no later process asks again.
enum class Fallback { none, exists };

/// The device holds only so many programs. When it is full, the least recently run of this
/// process's is unloaded, and is loaded again when it is next run. Its requests stay valid.
class DeviceProgram {
 public:
  /// Loads `folder`/model.mil, and first compiles it unless the daemon has done so before. It keeps
  /// its own copy of the folder. Throws DeviceError, or Error if the folder cannot be read.
  DeviceProgram(const std::filesystem::path& folder, Route route,
                Fallback fallback = Fallback::none);
  DeviceProgram(const DeviceProgram&) = delete;
  ~DeviceProgram();

  const std::shared_ptr<const Frameworks>& frameworks() const { return frameworks_; }
  /// Of the MIL file that it was given.
  const Location& location() const { return location_; }
  /// That of `function`, else the only one. Throws DeviceError.
  const ReportedProcedure& procedure(std::string_view function) const;
  /// How many requests may be in flight at once.
  int queueDepth() const { return queueDepth_; }

  /// Returns when the request's output surfaces are filled or, if it has events, when it is queued.
  /// Several threads may call it at once, with different requests. Throws DeviceError.
  void evaluate(const Retained& request) const;

  /// A place in the device's queue, for a request with events. The program is not evicted while
  /// there is one. Throws DeviceError if the queue is full.
  class QueuePlace {
   public:
    explicit QueuePlace(const DeviceProgram& program);
    QueuePlace(const QueuePlace&) = delete;
    ~QueuePlace() { --program_.queued_; }

   private:
    const DeviceProgram& program_;
  };

 private:
  class Pin;
  class Residents;

  /// Sets `model_`. The caller holds `mutex_`.
  void bringOnDevice() const;
  void leaveDevice();

  std::shared_ptr<const Frameworks> frameworks_ = std::make_shared<const Frameworks>();
  Location location_;
  Route route_;
  CacheEntry entry_;
  int queueDepth_ = 0;

  /// Held to load or unload, and to add a Pin. Only threads that need this very program wait.
  mutable std::mutex mutex_;
  /// As the first load described them.
  mutable std::vector<ReportedProcedure> procedures_;
  /// Null while it is evicted. It does not change while there is a Pin.
  mutable std::unique_ptr<TimedModel> model_;
  mutable std::atomic<int> pins_ = 0, queued_ = 0;
  mutable std::atomic<std::uint64_t> lastUse_ = 0;
};

}  // namespace milane::ane
