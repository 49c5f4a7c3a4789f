// How fast each chip is recorded to be.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "milane/chip.h"

namespace milane::target {

/// A figure that estimates rest on: a published measurement, or one fitted to published times.
struct Figure {
  /// Stable across releases, such as "weight_stream". Values change as measurements appear.
  std::string_view name;
  double value = 0;
  std::string_view unit;
  /// The nearest chip that has one, if the target has none.
  Chip measuredOn = Chip::m1;
};

std::vector<Figure> figuresFor(Chip target);

/// The figures of `figuresFor`, in operations, bytes and seconds.
struct Speeds {
  double convolutionRate, matrixRate;
  /// Of memory, and of the way in and out through a program's ports.
  double weightRate, activationRate;
  /// For a program, and for each layer in it.
  double dispatch, layer;
  /// What a tensor has beyond this goes through memory.
  double onChipBytes;
};

/// Convolutions with int8 on both sides are so many times as fast.
inline constexpr double int8Gain = 1.9;
/// The chips on which int8 activations are recorded to run.
constexpr bool runsInt8(Chip chip) { return chip >= Chip::h16; }

/// So many times as long does a weight take to stream if it stalls.
inline constexpr double stallFactor = 2.4;
/// On an M4, an fp16 weight stalls if a sixteenth of it is within 16 KiB of a multiple of 1 MiB.
constexpr bool stalls(Chip chip, std::int64_t outputs, std::int64_t weightsPerOutput) {
  constexpr std::int64_t period = 1 << 20, near = 16 << 10;
  const std::int64_t bytes = (outputs + 15) / 16 * weightsPerOutput * 2 + near;
  return chip == Chip::h16 && bytes >= period && bytes % period <= 2 * near;
}

Speeds speedsOf(Chip chip);

}  // namespace milane::target
