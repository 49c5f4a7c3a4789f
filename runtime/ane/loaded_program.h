// One ANE step, on the device.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "milane/model.h"
#include "milane/program.h"
#include "milane/session.h"
#include "milane/tensor.h"
#include "runtime/ane/surface.h"
#include "target/port_layout.h"

namespace milane::ane {

class DeviceProgram;

/// A port, as the program declares it and as the loaded model wants it in memory.
struct DevicePort {
  Port port;
  target::PortLayout layout;
  /// What a request calls it.
  std::int64_t symbol;

  /// One surface can serve both.
  bool hasFormOf(const DevicePort& other) const {
    return port.dtype == other.port.dtype && layout == other.layout;
  }
};

/// A run that the device has queued, and starts once its events allow.
class QueuedRun {
 public:
  /// Returns when the output surfaces are filled. Throws DeviceError, or Hang.
  void wait() const;

 private:
  friend class LoadedProgram;
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// One procedure of a program. Several threads may use it at once. Everything throws DeviceError.
class LoadedProgram {
 public:
  /// The function has these ports, in any order.
  LoadedProgram(std::shared_ptr<const DeviceProgram> program, std::string_view function,
                std::vector<Port> inputs, std::vector<Port> outputs);

  /// Apple's compiler may have dropped an input that nothing reads. States are inputs.
  const std::vector<DevicePort>& inputs() const { return inputs_; }
  const std::vector<DevicePort>& outputs() const { return outputs_; }
  /// How many evaluations may be in flight.
  int queueDepth() const;

  /// Surfaces and requests must go before this does.
  std::unique_ptr<Surface> makeSurface(const DevicePort& port) const;
  /// Takes one surface for each port, in the order above. It can be evaluated any number of times.
  std::unique_ptr<Retained> makeRequest(std::span<const SurfaceRef> inputs,
                                        std::span<const SurfaceRef> outputs) const;
  /// Returns when the request's output surfaces are filled.
  void evaluate(const Retained& request) const;
  /// Returns at once. If the run fails, the host signals its events, so that no waiter hangs.
  QueuedRun enqueue(std::span<const SurfaceRef> inputs, std::span<const SurfaceRef> outputs,
                    const RunEvents& events) const;

 private:
  std::shared_ptr<const DeviceProgram> program_;
  std::int64_t procedure_;
  std::vector<DevicePort> inputs_, outputs_;
};

}  // namespace milane::ane
