// How big a program is, and what it may cost on the Neural Engine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "milane/chip.h"
#include "milane/export.h"
#include "milane/passes.h"
#include "milane/program.h"

namespace milane {

/// A roofline estimate in seconds. Each layer takes the longest of its arithmetic, its weights and
/// what its tensors have beyond the chip's tile, and adds that to the member of that name. The
/// ports count as `activations`, and the start of each layer as `dispatch`.
struct Estimate {
  double dispatch = 0;
  double arithmetic = 0;
  double weights = 0;
  double activations = 0;

  double total() const { return dispatch + arithmetic + weights + activations; }
};

/// A member is empty if it depends on something unknown: a `?`, an unknown op, or how often a block
/// runs.
struct Statistics {
  /// Those of nested blocks too. Constants, plain or compressed, are not counted.
  std::int64_t ops = 0;
  /// Of constants as they are stored, apart from axes, flags and other short ones.
  std::int64_t weightBytes = 0;
  /// `ops`, by MIL's names.
  std::map<std::string, std::int64_t, std::less<>> opsByKind{};
  /// Of convolutions, matrix products, attention and recurrent layers.
  std::optional<std::int64_t> multiplyAccumulates = 0;
  /// What rounding each row up to 64 bytes adds to every input and result, with floats as fp16.
  std::optional<std::int64_t> paddingBytes = 0;
  /// The same for inputs and outputs alone. Inside, Apple's compiler may choose another layout.
  std::optional<std::int64_t> portPaddingBytes = 0;
  /// For one dispatch that holds every op.
  std::optional<Estimate> estimate = Estimate{};

  /// As if `other` ran after this, in a dispatch of its own.
  MILANE_API Statistics& operator+=(const Statistics& other);
};

/// For `statistics`.
struct StatisticsOptions {
  Chip target = Chip::m1;
  /// By default `main`, else the only function.
  std::string function{};
  /// If any is given, the other flexible inputs take the model's default shapes.
  InputShapes shapes{};
};

/// Counts one function as it stands. Reads no weights. Throws Error.
MILANE_API Statistics statistics(const Program& program, const StatisticsOptions& options = {});

}  // namespace milane
