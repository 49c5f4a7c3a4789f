// The largest sizes that each chip is recorded to take.
#pragma once

#include <cstdint>

#include "milane/chip.h"

namespace milane::target {

struct Limits {
  static constexpr std::int64_t rank = 5;

  /// Depth, height or width.
  std::int64_t extent;
  /// The axis that a `matmul` of two run-time operands sums over.
  std::int64_t innerSize;
  std::int64_t kernelHeight, kernelWidth;
  /// Of the window of `max_pool`.
  std::int64_t poolWidth = 8;
  std::int64_t batchOrChannels = 65536;

  /// The last two axes are H and W, and the third from last is D at rank 5. The others are N and C.
  std::int64_t ofAxis(std::int64_t axis, std::int64_t tensorRank) const {
    return tensorRank - axis <= (tensorRank == 5 ? 3 : 2) ? extent : batchOrChannels;
  }
};

/// Inputs of one program, and likewise its outputs.
inline constexpr std::int64_t mostPorts = 255;
/// Ops that follow one another. Apple's compiler is recorded to die a little above this.
inline constexpr std::int64_t longestChain = 380;

constexpr Limits limitsOf(Chip chip) {
  return chip < Chip::h16 ? Limits{16384, 16384, 29, 13} : Limits{65536, 32768, 31, 15};
}

}  // namespace milane::target
