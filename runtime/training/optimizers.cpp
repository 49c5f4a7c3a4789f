#include "runtime/training/optimizers.h"

#include <cmath>

namespace milane::runtime {
namespace {

void updateBySgd(const Sgd& sgd, std::span<const float> gradient, MasterWeight& weight) {
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    float& value = weight.values[i];
    float& velocity = weight.moments[0][i];
    velocity = static_cast<float>(sgd.momentum * velocity + gradient[i] + sgd.weightDecay * value);
    value = static_cast<float>(value - sgd.learningRate * velocity);
  }
}

void updateByAdam(const Adam& adam, double number, std::span<const float> gradient,
                  MasterWeight& weight) {
  const double rate = adam.learningRate / (1 - std::pow(adam.beta1, number));
  const double correction = 1 / (1 - std::pow(adam.beta2, number));
  const double kept = 1 - adam.learningRate * adam.weightDecay;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    const double g = gradient[i];
    float& mean = weight.moments[0][i];
    float& square = weight.moments[1][i];
    mean = static_cast<float>(adam.beta1 * mean + (1 - adam.beta1) * g);
    square = static_cast<float>(adam.beta2 * square + (1 - adam.beta2) * g * g);
    const double change = rate * mean / (std::sqrt(square * correction) + adam.epsilon);
    weight.values[i] = static_cast<float>(kept * weight.values[i] - change);
  }
}

}  // namespace

std::string_view optimizerName(const Optimizer& optimizer) {
  return std::holds_alternative<Sgd>(optimizer) ? "sgd" : "adam";
}

std::vector<std::string_view> momentNames(const Optimizer& optimizer) {
  if (std::holds_alternative<Sgd>(optimizer)) return {"velocity"};
  return {"mean", "mean_square"};
}

void applyUpdate(const Optimizer& optimizer, std::int64_t number, std::span<const float> gradient,
                 MasterWeight& weight) {
  if (const auto* sgd = std::get_if<Sgd>(&optimizer)) return updateBySgd(*sgd, gradient, weight);
  updateByAdam(std::get<Adam>(optimizer), static_cast<double>(number), gradient, weight);
}

}  // namespace milane::runtime
