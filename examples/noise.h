// Stands in for trained weights and real inputs in the examples.
#pragma once

#include <cmath>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include <milane/tensor.h>

/// fp32 noise, scaled so that a product over the last axis keeps its input's magnitude.
inline milane::Tensor randomWeights(const milane::Shape& shape, float scale = 1) {
  static std::mt19937 generator(1);
  std::normal_distribution<float> normal(0, scale / std::sqrt(static_cast<float>(shape.back())));
  std::vector<float> values(
      std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
  for (float& value : values) value = normal(generator);
  return {shape, values};
}

/// fp32 noise of unit variance.
inline milane::Tensor randomInput(const milane::Shape& shape) {
  return randomWeights(shape, std::sqrt(static_cast<float>(shape.back())));
}

/// The length of `actual - expected`, as a fraction of the length of `expected`.
inline double relativeError(const milane::Tensor& actual, const milane::Tensor& expected) {
  const std::vector<double> a = actual.values<double>();
  const std::vector<double> b = expected.values<double>();
  double difference = 0;
  double length = 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    difference = std::hypot(difference, a[i] - b[i]);
    length = std::hypot(length, b[i]);
  }
  return difference / length;
}
