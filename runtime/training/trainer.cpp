#include <algorithm>
#include <cmath>

#include "ir/builder/graph_builder.h"
#include "milane/training.h"
#include "passes/gradients/trainable.h"
#include "runtime/training/checkpoint.h"
#include "runtime/training/optimizers.h"
#include "support/diagnostics.h"

namespace milane {
namespace {

using runtime::MasterWeight;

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
  struct Evaluation {
    float loss;
    /// In the order of `program.trained`, with the loss scale taken out.
    std::vector<std::vector<float>> gradients;
  };

  Evaluation evaluate(const Tensors& batch) const {
    Tensors inputs = batch;
    // Converted here, so that a weight beyond fp16 becomes infinite and not a bad input.
    const auto supply = [&](const std::string& name, const Tensor& value) {
      const DType dtype = std::ranges::find(model.inputs(), name, &Port::name)->dtype;
      if (inputs.emplace(name, value.to(dtype)).second) return;
      fail(location, Code::badInput, "the batch holds '{}', which the Trainer supplies", name);
    };
    supply(program.scale, Tensor({1}, std::vector{progress.lossScale}));
    for (const auto& ports : program.trained) {
      const MasterWeight& weight = progress.weights.at(ports.parameter);
      supply(ports.input, Tensor(weight.shape, weight.values));
    }

    const Tensors outputs =
        model.run(inputs, ignoreWarning);  // The loss scale seeks overflows out.
    Evaluation result{outputs.at(program.loss).values<float>().front(), {}};
    const auto unscale = static_cast<float>(1 / progress.lossScale);
    for (const auto& ports : program.trained) {
      result.gradients.push_back(outputs.at(ports.gradient).values<float>());
      for (float& element : result.gradients.back()) element *= unscale;
    }
    return result;
  }

  void adjustLossScale(bool hasOverflowed) {
    if (hasOverflowed) {
      progress.lossScale = std::max(progress.lossScale / 2, runtime::lowestLossScale);
      progress.steadySteps = 0;
    } else if (++progress.steadySteps >= options.growthInterval && options.growthInterval > 0) {
      progress.lossScale = std::min(progress.lossScale * 2, runtime::highestLossScale);
      progress.steadySteps = 0;
    }
  }

  Location location;
  TrainOptions options;
  passes::TrainingProgram program;
  Model model;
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
  settings.measures =
      false;  // The weights are inputs, and the loss scale keeps gradients in range.
  Model compiled = compile(program.program, settings);

  runtime::Progress progress;
  progress.lossScale = options.initialLossScale;
  for (const auto& [name, value] : source.parameters) {
    const Tensor& initial = *value->constant();
    const std::vector<float> zeros(initial.size());
    progress.weights[name] = {initial.shape(), initial.values<float>(),
                              std::vector(runtime::momentNames(options.optimizer).size(), zeros)};
  }
  impl_ = std::make_unique<Impl>(
      Impl{source.caller, options, std::move(program), std::move(compiled), std::move(progress)});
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
  auto [loss, gradients] = impl_->evaluate(batch);
  runtime::Progress& progress = impl_->progress;
  ++progress.steps;
  // The scale has no part in the forward pass, so a smaller one would not help.
  if (!std::isfinite(loss)) return {loss, true};

  // Infinities count as much as NaN, which the ANE turns into +inf.
  double squares = 0;
  for (const std::vector<float>& gradient : gradients) {
    for (const double element : gradient) squares += element * element;
  }
  impl_->adjustLossScale(!std::isfinite(squares));
  if (!std::isfinite(squares)) return {loss, true};

  const double excess = std::sqrt(squares) / impl_->options.clipNorm.value_or(HUGE_VAL);
  ++progress.updates;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (excess > 1) {
      for (float& element : gradients[i]) element = static_cast<float>(element / excess);
    }
    runtime::applyUpdate(optimizer, progress.updates, gradients[i],
                         progress.weights.at(impl_->program.trained[i].parameter));
  }
  return {loss, false};
}

Tensors Trainer::gradients(const Tensors& batch) const {
  const Impl::Evaluation evaluation = impl_->evaluate(batch);
  Tensors named;
  for (const auto& [name, weight] : impl_->progress.weights) {
    named[name] = Tensor::zeros(fp32, weight.shape);
  }
  for (std::size_t i = 0; i < evaluation.gradients.size(); ++i) {
    Tensor& gradient = named.at(impl_->program.trained[i].parameter);
    gradient = Tensor(gradient.shape(), evaluation.gradients[i]);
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
const Model& Trainer::model() const { return impl_->model; }

void Trainer::save(const std::filesystem::path& file) const {
  runtime::saveCheckpoint(impl_->progress, impl_->options.optimizer, file);
}

void Trainer::restore(const std::filesystem::path& file) {
  impl_->progress = runtime::loadCheckpoint(impl_->progress, impl_->options.optimizer, file);
}

}  // namespace milane
