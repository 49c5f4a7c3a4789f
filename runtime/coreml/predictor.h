// Running one function of a package through Core ML.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "milane/tensor.h"
#include "runtime/coreml/package.h"

namespace milane::coreml {

/// An `MLModel`. Copies share it, and several threads may use it at once.
class LoadedFunction {
 public:
  /// The ports are as the function declared them before any was adapted, states included. Throws
  /// DeviceError.
  LoadedFunction(const Package& package, const std::string& function, std::vector<Port> inputs,
                 std::vector<Port> outputs);

 private:
  friend class Predictor;
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

/// The arrays, output backings and `MLState` for a series of runs. One thread may use it at a time.
/// Everything throws DeviceError.
class Predictor {
 public:
  explicit Predictor(const LoadedFunction& function);

  /// Takes every input that is no state, with its port's type and shape. Gives the outputs so.
  Tensors run(const Tensors& inputs);

  /// A state starts as zeros, and has its port's type and shape.
  Tensor state(const std::string& name) const;
  void setState(const std::string& name, const Tensor& value);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace milane::coreml
