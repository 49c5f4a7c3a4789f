// Whether a program's numbers fit the Neural Engine's arithmetic.
#pragma once

#include <string>
#include <vector>

#include "milane/chip.h"
#include "milane/error.h"
#include "milane/export.h"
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
  /// In the order of the run. None is a mere consequence of an earlier one.
  std::vector<Diagnostic> warnings;
  /// Float inputs and results, those with the least headroom first. Mere copies are left out, and
  /// so is what is computed from a value that fp16 cannot hold.
  std::vector<ValueRange> values;
};

/// Runs `program` on the CPU in fp32 and in fp16 side by side, whichever of the two it declares,
/// and judges each value by what the target is recorded to do. Takes `inputs` as `Model::run` does,
/// and the answer holds for them only. Throws Error if the program cannot run.
MILANE_API Ranges measureRanges(const Program& program, const Tensors& inputs,
                                const RangeOptions& options = {});

}  // namespace milane
