// Random choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "ir/tensor/shape.h"

namespace milane::test::random {

using std::int64_t;

/// To keep the order of draws fixed, no two arguments of one call may draw, except inside braces.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  /// SplitMix64.
  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % count); }
  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  double uniform(double low, double high) {
    return low + (high - low) * 0x1p-53 * static_cast<double>(bits() >> 11);
  }
  bool chance(int percent) { return below(100) < percent; }

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(std::ssize(items))];
  }

  Shape shuffled(Shape values) {
    for (int64_t i = std::ssize(values); i > 1; --i) std::swap(values[i - 1], values[below(i)]);
    return values;
  }

 private:
  std::uint64_t state_;
};

}  // namespace milane::test::random
