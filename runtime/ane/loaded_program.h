// One ANE step, on the device.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "milane/model.h"
#include "milane/program.h"
#include "milane/tensor.h"
#include "runtime/ane/surface.h"
#include "target/port_layout.h"

namespace milane::ane {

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

/// Several threads may use it at once. Everything throws DeviceError.
class LoadedProgram {
 public:
  /// Has Apple's daemon compile and load `folder`/model.mil, whose function `main` (else its only
  /// one) has these ports, in any order. It keeps its own copy of the folder. Also
  /// throws Error if the folder cannot be read.
  LoadedProgram(const std::filesystem::path& folder, std::vector<Port> inputs,
                std::vector<Port> outputs, Route route = Route::automatic);
  LoadedProgram(LoadedProgram&&) noexcept;
  LoadedProgram& operator=(LoadedProgram&&) noexcept;
  /// Unloads the program. Its surfaces and requests must be gone.
  ~LoadedProgram();

  /// Apple's compiler may have dropped an input that nothing reads.
  const std::vector<DevicePort>& inputs() const;
  const std::vector<DevicePort>& outputs() const;
  /// How many evaluations may be in flight.
  int queueDepth() const;

  std::unique_ptr<Surface> makeSurface(const DevicePort& port) const;
  /// Takes one surface for each port, in the order above. It can be evaluated any number of times.
  std::unique_ptr<Retained> makeRequest(std::span<const SurfaceRef> inputs,
                                        std::span<const SurfaceRef> outputs) const;
  /// Returns when the request's output surfaces are filled.
  void evaluate(const Retained& request) const;

  /// All of the above for a single run. Takes its inputs from `values`, which may hold others too,
  /// and converts each as Tensor::to does. Throws Error if one is missing or has another shape.
  Tensors run(const Tensors& values) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace milane::ane
