#include <algorithm>
#include <cmath>

#include "ir/builder/graph_builder.h"
#include "ir/ops/seeds.h"
#include "milane/training.h"
#include "passes/gradients/trainable.h"
#include "runtime/training/checkpoint.h"
#include "runtime/training/evaluator.h"
#include "runtime/training/optimizers.h"
#include "support/diagnostics.h"

namespace milane {
namespace {

/// Below 2^62, as a checkpoint's numbers are.
std::uint64_t nextRandomState(std::uint64_t state) { return std::mt19937_64(state)() >> 2; }

void requireTrainOption(bool holds, std::string_view name, std::string_view expected, double found,
                        const Location& location) {
  if (holds && std::isfinite(found)) return;
  fail(location, Code::badOption, "'{}' must be {}, but is {}", name, expected, found);
}

void checkOptimizer(const Optimizer& optimizer, const Location& location) {
  const auto fraction = [&](std::string_view name, double value) {
    requireTrainOption(value >= 0 && value < 1, name, "at least 0 and below 1", value, location);
  };
  const auto common = [&](const auto& kind) {
    requireTrainOption(kind.learningRate >= 0, "learningRate", "finite and at least 0",
                       kind.learningRate, location);
    requireTrainOption(kind.weightDecay >= 0, "weightDecay", "finite and at least 0",
                       kind.weightDecay, location);
  };
  std::visit(common, optimizer);
  if (const auto* sgd = std::get_if<Sgd>(&optimizer)) return fraction("momentum", sgd->momentum);
  const Adam& adam = std::get<Adam>(optimizer);
  fraction("beta1", adam.beta1);
  fraction("beta2", adam.beta2);
  requireTrainOption(adam.epsilon > 0, "epsilon", "finite and above 0", adam.epsilon, location);
}

void checkTrainOptions(const TrainOptions& options, const Location& location) {
  checkOptimizer(options.optimizer, location);
  const double clipNorm = options.clipNorm.value_or(1);
  requireTrainOption(clipNorm > 0, "clipNorm", "finite and above 0", clipNorm, location);
  requireTrainOption(runtime::isLossScale(options.initialLossScale), "initialLossScale",
                     "a power of two from 2^-14 to 2^15", options.initialLossScale, location);
  requireTrainOption(options.growthInterval >= 0, "growthInterval", "at least 0",
                     static_cast<double>(options.growthInterval), location);
}

}  // namespace

struct Trainer::Impl {
  Impl(const Location& location, const TrainOptions& options, passes::TrainingProgram program,
       const CompileOptions& settings)
      : location(location), options(options), evaluator(std::move(program), settings, location) {}

  runtime::Evaluator::Result evaluate(const Tensors& batch) {
    return evaluator.evaluate(progress, batch, progress.updates == 0 && options.growthInterval > 0);
  }

  void adoptLossScale(double scale) {
    if (scale != std::exchange(progress.lossScale, scale)) {
      progress.steadySteps = 0;
    } else if (++progress.steadySteps >= options.growthInterval && options.growthInterval > 0) {
      progress.lossScale = std::min(scale * 2, runtime::highestLossScale);
      progress.steadySteps = 0;
    }
  }

  Location location;
  TrainOptions options;
  runtime::Evaluator evaluator;
  runtime::Progress progress;
};

Trainer::Trainer(const Value& loss, const TrainOptions& options, Where where) {
  const ir::GraphBuilder::Whole source = ir::GraphBuilder::of(loss, where)->whole({loss}, where);
  checkTrainOptions(options, source.caller);
  passes::TrainingProgram program = passes::makeTrainingProgram(
      source.function, *source.values.front(), source.parameters, source.caller);
  CompileOptions settings = options.compile;
  settings.function.clear();
  settings.channelsFirstIo = false;
  // The weights are inputs, and the loss scale keeps gradients in range.
  settings.measures = false;
  impl_ = std::make_unique<Impl>(source.caller, options, std::move(program), settings);

  runtime::Progress& progress = impl_->progress;
  progress.lossScale = options.initialLossScale;
  progress.randomState = nextRandomState(options.seed ? *options.seed : ir::SeedScope::next());
  for (const auto& [name, value] : source.parameters) {
    const Tensor& initial = *value->constant();
    const std::vector<float> zeros(initial.size());
    progress.weights[name] = {initial.shape(), initial.values<float>(),
                              std::vector(runtime::momentNames(options.optimizer).size(), zeros)};
  }
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

TrainStepResult Trainer::step(const Tensors& batch, std::optional<double> learningRate) {
  Optimizer optimizer = impl_->options.optimizer;
  if (learningRate) {
    std::visit([&](auto& kind) { kind.learningRate = *learningRate; }, optimizer);
    checkOptimizer(optimizer, impl_->location);
  }
  const auto [loss, scale, isSound] = impl_->evaluate(batch);
  runtime::Progress& progress = impl_->progress;
  ++progress.steps;
  progress.randomState = nextRandomState(progress.randomState);
  if (!isSound) return {loss, true};

  impl_->adoptLossScale(scale);
  double squares = 0;
  for (const auto& [name, gradient] : impl_->evaluator.gradients) {
    for (const double element : gradient) squares += element * element;
  }
  const double excess = std::sqrt(squares) / impl_->options.clipNorm.value_or(HUGE_VAL);
  ++progress.updates;
  for (const auto& [name, gradient] : impl_->evaluator.gradients) {
    if (excess > 1) {
      for (float& element : gradient) element = static_cast<float>(element / excess);
    }
    runtime::applyUpdate(optimizer, progress.updates, gradient, progress.weights.at(name));
  }
  return {loss, false};
}

Tensors Trainer::gradients(const Tensors& batch) const {
  impl_->evaluate(batch);
  Tensors named;
  for (const auto& [name, weight] : impl_->progress.weights) {
    named[name] = Tensor::zeros(fp32, weight.shape);
  }
  for (const auto& [name, gradient] : impl_->evaluator.gradients) {
    named[name] = Tensor(named[name].shape(), std::vector(gradient.begin(), gradient.end()));
  }
  return named;
}

Tensors Trainer::weights() const {
  Tensors named;
  for (const auto& [name, weight] : impl_->progress.weights) {
    named[name] = Tensor(weight.shape, weight.values);
  }
  return named;
}

std::int64_t Trainer::stepCount() const { return impl_->progress.steps; }
double Trainer::lossScale() const { return impl_->progress.lossScale; }
const Model& Trainer::model() const { return impl_->evaluator.model; }

void Trainer::save(const std::filesystem::path& file) const {
  runtime::saveCheckpoint(impl_->progress, impl_->options.optimizer, file);
}

void Trainer::restore(const std::filesystem::path& file) {
  impl_->progress = runtime::loadCheckpoint(impl_->progress, impl_->options.optimizer, file);
}

}  // namespace milane
