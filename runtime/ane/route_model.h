// What the direct routes have in common: one model object of Apple's, and the calls that it takes.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "milane/model.h"
#include "runtime/ane/apple_error.h"
#include "runtime/ane/deadline.h"
#include "runtime/ane/frameworks.h"
#include "runtime/ane/reported_ports.h"

namespace milane::ane {

/// In the order in which they are tried.
inline constexpr Route allRoutes[] = {Route::client, Route::inMemory, Route::coreMl};

/// Darwin's QOS_CLASS_DEFAULT.
inline constexpr std::uint32_t defaultQos = 21;

/// Nothing if the call succeeded.
using Failure = std::optional<AppleError>;

/// It makes each call once; retrying is the caller's business. Everything but the destructor needs
/// an AutoreleasePool, and may throw DeviceError. The destructor unloads the program and releases
/// Apple's object: unloading alone may not give the device's slot back.
class RouteModel {
 public:
  RouteModel(const RouteModel&) = delete;
  virtual ~RouteModel() = default;

  /// Puts the files where the route reads them. Comes before all the rest but `purge`.
  virtual void prepare() {}
  /// Whether the daemon has a compiled copy.
  virtual bool isCompiled() const = 0;
  /// Asks the daemon to drop its copy. False if the route has no way to.
  virtual bool purge() const = 0;
  virtual Failure compile() const = 0;
  virtual Failure load() = 0;

  // These need the program to be loaded.
  virtual Id attributes() const = 0;
  /// Nothing if the model does not say.
  virtual std::optional<int> queueDepth() const = 0;
  /// Several threads may call it at once.
  virtual Failure evaluate(Id request) const = 0;

 protected:
  explicit RouteModel(const Foundation& foundation) : foundation_(foundation) {}

  /// Makes a call that takes an `NSError**`. Only its result says whether it worked: a load that
  /// succeeds may leave an object there.
  template <class Call, class... Args>
  Failure attempt(const Call& call, Args... args) const {
    Id error = nullptr;
    if (call(args..., &error)) return std::nullopt;
    return AppleError(foundation_, error);
  }

  const Foundation& foundation_;
};

/// Throws DeviceError unless every class and method that `route` needs is as milane expects.
void requireInterface(const Frameworks& frameworks, Route route);

/// A RouteModel whose every call has a deadline, and needs no AutoreleasePool. Everything but the
/// destructor throws DeviceError, or Hang.
class TimedModel {
 public:
  /// `folder` holds `model.mil` and its weights. `key` is hexadecimal, and changes whenever the
  /// daemon's copy must not be used.
  TimedModel(std::shared_ptr<const Frameworks> frameworks, Route route,
             const std::filesystem::path& folder, const std::string& key, Location location = {});
  TimedModel(const TimedModel&) = delete;
  ~TimedModel();

  void prepare() const;
  bool isCompiled() const;
  bool purge() const;
  Failure compile() const;
  Failure load() const;
  std::vector<ReportedProcedure> procedures() const;
  std::optional<int> queueDepth() const;
  Failure evaluate(const Retained& request) const;

 private:
  /// What a call that hangs keeps alive.
  struct Shared;
  template <class Call>
  auto ask(Work work, Call call) const;

  std::shared_ptr<Shared> shared_;
  Location location_;
};

}  // namespace milane::ane
