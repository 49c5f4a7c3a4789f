// Runs forward and backward, at a loss scale that suits the gradients.
#pragma once

#include "milane/session.h"
#include "passes/gradients/trainable.h"
#include "runtime/training/progress.h"

namespace milane::runtime {

/// Weights are written straight to the buffers of one Session, and gradients read from them.
class Evaluator {
 public:
  Evaluator(passes::TrainingProgram program, const CompileOptions& options, Location location);

  struct Result {
    float loss = 0;
    /// The scale that was used in the end.
    double scale = 1;
    /// The loss is finite, and nothing came near to overflowing.
    bool isSound = false;
  };

  /// Tries lower scales until the result is sound. With `mayRaise`, also a higher one if the
  /// gradients leave much of fp16's range unused.
  Result evaluate(const Progress& progress, const Tensors& batch, bool mayRaise);
  /// Those of the last evaluation, with the scale taken out, for each parameter that the loss uses.
  std::map<std::string, std::span<float>> gradients;
  const Model model;

 private:
  void write(const Progress& progress, const Tensors& batch);
  /// Returns the largest magnitude on the way back, which may be infinite.
  double run(Result& result, std::uint64_t seed);

  passes::TrainingProgram program_;
  Location location_;
  Session session_;
  std::vector<Port> batchPorts_;
  Tensors states_;
  /// For each of `program_.trained`. It holds the weights on their way in, and then the gradients.
  std::vector<std::vector<float>> staging_;
};

}  // namespace milane::runtime
