// One ANE step, on the device.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "milane/program.h"
#include "milane/tensor.h"

namespace milane::ane {

class LoadedProgram {
 public:
  /// Has Apple's daemon compile and load `folder`/model.mil, whose function `main` (else its only
  /// one) has these ports, in any order. The folder must stay as it is while this lives. Throws
  /// DeviceError, or Error if the folder cannot be read.
  LoadedProgram(const std::filesystem::path& folder, std::vector<Port> inputs,
                std::vector<Port> outputs);
  LoadedProgram(LoadedProgram&&) noexcept;
  LoadedProgram& operator=(LoadedProgram&&) noexcept;
  /// Unloads the program.
  ~LoadedProgram();

  /// Takes its inputs from `values`, which may hold others too, and converts each to its port's
  /// type as Tensor::to does. Returns the outputs. Calls from several threads take turns. Throws
  /// Error if an input is missing or has another shape, and DeviceError.
  Tensors run(const Tensors& values) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace milane::ane
