// Gradients, and training the parameters of a Graph. docs/training.md is the guide.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "milane/export.h"
#include "milane/graph.h"
#include "milane/model.h"

namespace milane {

/// Adds the ops that compute the gradient of `loss`, a single float, with respect to each of
/// `parameters`. Those may be any float Values of its graph. A gradient has its parameter's type,
/// and is zero if the loss does not depend on it.
///
/// If an op on the way has no gradient, throws an Error that names it and its line, and leaves the
/// graph as it was.
MILANE_API std::vector<Value> grad(const Value& loss, const std::vector<Value>& parameters,
                                   Where where = Where::current());

/// `-log(softmax(logits)[label])` for each of `labels`, with the classes on the last axis. `labels`
/// is int32, and has the other axes of `logits`, as does the result. The label -100 gives 0, and no
/// gradient. It suits fp16 however large the logits are.
MILANE_API Value cross_entropy(  // NOLINT(readability-identifier-naming): spelled like an op.
    const Value& logits, const Value& labels, Where where = Where::current());

/// The function of `graph` alone, with each parameter a constant taken from `weights`, and without
/// the inputs that its outputs do not need. It need not be the graph that was trained. Throws Error
/// if a weight is missing or does not fit.
MILANE_API Program bake(const Graph& graph, const Tensors& weights, Where where = Where::current());

/// As PyTorch's `SGD`: the decay is added to the gradient.
struct Sgd {
  double learningRate = 1e-2;
  double momentum = 0;
  double weightDecay = 0;
};

/// As PyTorch's `AdamW`: the decay shrinks the weights directly.
struct Adam {
  double learningRate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weightDecay = 0;
};

/// A later release may add alternatives.
using Optimizer = std::variant<Sgd, Adam>;

/// For a Trainer.
struct TrainOptions {
  Optimizer optimizer = Adam{};
  /// Gradients whose joint length is greater are scaled down to it.
  std::optional<double> clipNorm{};
  /// Multiplies the gradients while they are fp16, so that small ones survive. A power of two from
  /// 2^-14 to 2^15. The first step moves it to where it suits, and any step lowers it as needed.
  double initialLossScale = 1024;
  /// The loss scale doubles after so many steps in a row without an overflow. With 0, it never
  /// rises.
  std::int64_t growthInterval = 500;
  /// `function` and `channelsFirstIo` are ignored.
  CompileOptions compile{};
  /// For random ops that name no seed, as in dropout. By default it is unpredictable.
  std::optional<std::uint64_t> seed{};
};

/// What `Trainer::step` did.
struct TrainStepResult {
  /// Before the update, and not scaled.
  float loss = 0;
  /// The loss was not finite, or a gradient overflowed at any scale, so no weight changed.
  bool skipped = false;
};

/// Minimises a loss over the parameters of its graph. Forward and backward are compiled once, with
/// the parameters as inputs. The weights and the optimiser's state are fp32, on the host.
///
/// One thread may use it at a time. Everything throws Error or DeviceError, and then changes
/// nothing.
class MILANE_API Trainer {
 public:
  /// Later changes to the graph do not affect it.
  explicit Trainer(const Value& loss, const TrainOptions& options = {},
                   Where where = Where::current());
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// `batch` holds the inputs that the loss needs. `learningRate` stands in for the optimiser's in
  /// this step.
  TrainStepResult step(const Tensors& batch, std::optional<double> learningRate = {});
  /// What a step would compute, by parameter: fp32, neither scaled nor clipped, perhaps not finite.
  Tensors gradients(const Tensors& batch) const;

  /// Every parameter by name, in fp32. One that the loss does not use keeps its initial value.
  Tensors weights() const;
  /// Skipped ones included.
  std::int64_t stepCount() const;
  /// What the next step multiplies its gradients by.
  double lossScale() const;
  /// What each step runs.
  const Model& model() const;

  /// Writes a checkpoint, a .safetensors file, whole or not at all.
  void save(const std::filesystem::path& file) const;
  /// Continues from a checkpoint of the same parameters and kind of optimiser. The options stay
  /// those of this Trainer.
  void restore(const std::filesystem::path& file);

 private:
  struct MILANE_PRIVATE Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace milane
