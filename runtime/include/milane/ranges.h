// Whether a program's numbers fit the Neural Engine's arithmetic.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "milane/accuracy.h"
#include "milane/chip.h"
#include "milane/error.h"
#include "milane/export.h"
#include "milane/model.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane {

/// For `measureRanges`.
struct RangeOptions {
  /// No chip has lower ceilings than `m1`.
  Chip target = Chip::m1;
  /// By default `main`, else the only function.
  std::string function{};
};

/// How near one value came to overflowing.
struct ValueRange {
  std::string name;
  /// From 1; 0 if unknown.
  int line = 0;
  /// The largest finite magnitude, in wide precision.
  double largest = 0;
  /// The largest that the chip is recorded to give there.
  double ceiling = 0;
};

/// What `measureRanges` found.
struct Ranges {
  /// The faults that reach an output, and that `compile` leaves. They are in the order of the run,
  /// and none is a mere consequence of an earlier one.
  std::vector<Diagnostic> warnings;
  /// Float inputs and results, those with the least headroom first. Mere copies are left out, and
  /// so is what is computed from a value that fp16 cannot hold.
  std::vector<ValueRange> values;
  /// The faults that would reach an output, but that `compile` cures.
  std::vector<Diagnostic> cured{};
  /// The faults that reach no output.
  std::vector<Diagnostic> harmless{};
  /// Where the simulator may be more forgiving than the chip.
  std::vector<Diagnostic> doubts{};
  /// With every float in fp16, as the program is written. Empty for a compiled model.
  std::vector<OutputError> asWritten{};
  std::vector<OutputError> compiled{};
};

/// Runs `program` in fp32 and on the simulator side by side, with every float as fp16, and then
/// does the same for what `compile` makes of it. Takes `inputs` as `Model::run` does, and the
/// answer holds for them only. Throws Error if the program cannot run.
MILANE_API Ranges measureRanges(const Program& program, const Tensors& inputs,
                                const RangeOptions& options = {});

/// The same for a compiled model, whose own steps are the program. `target` is by default its chip.
MILANE_API Ranges measureRanges(const Model& compiled, const Tensors& inputs,
                                std::optional<Chip> target = {});

}  // namespace milane
