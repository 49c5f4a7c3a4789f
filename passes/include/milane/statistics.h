// How big a program is, and what it may cost on the Neural Engine.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "milane/chip.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane {

/// A roofline estimate in seconds, good for ranking choices but not for predicting a time. Each op
/// takes the longest of its arithmetic, its weights and its tensors that do not fit on the chip,
/// and adds that to the member of that name.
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
  std::int64_t transposes = 0;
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

  Statistics& operator+=(const Statistics& other);
};

struct StatisticsOptions {
  Chip target = Chip::m1;
  /// Fixes inputs whose sizes are `?`. If any is named, the others take the model's default shapes.
  std::map<std::string, Shape, std::less<>> shapes{};
};

/// Of `function`: by default `main`, else the only one. Reads no weights. Throws Error.
Statistics statistics(const Program& program, std::string_view function = {},
                      const StatisticsOptions& options = {});

/// A published measurement that estimates rest on.
struct Figure {
  /// Stable across releases, such as "weight_stream". Values change as measurements appear.
  std::string_view name;
  double value = 0;
  std::string_view unit;
  /// The nearest chip that has one, if the target has none.
  Chip measuredOn = Chip::m1;
};

std::vector<Figure> figuresFor(Chip target);

}  // namespace milane
