// What `compile` asks of the passes for one function, and what they tell it. It compiles a function
// several times, with a stronger treatment each time, until the answer is good enough.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ir/tensor/pool.h"
#include "milane/accuracy.h"
#include "milane/program.h"
#include "passes/analysis/ranges/extent.h"

namespace milane::passes {

/// Ends an attempt that would only repeat the last one.
struct NoCure {};

struct Treatment {
  /// Each includes those before it.
  enum class Level {
    range,        ///< Keep values within fp16, and use exact identities that cost nothing.
    precision,    ///< Scale small sums up, and centre keys.
    activations,  ///< Take activations from finer tables.
  };

  /// Inputs for every port. With none, nothing is measured.
  std::vector<Tensors> samples;
  /// The user gave them.
  bool hasRealSamples = false;
  Level level = Level::range;
  /// The error to stay within.
  double goal = 0;
  /// The lines and columns of sums that overflowed on the way in an earlier attempt, although their
  /// results gave no sign of it.
  std::set<std::pair<int, int>> loud;
  /// Values whose ops were left to the CPU only after they had been lowered.
  std::set<std::string> stranded;
  bool keepsIslands = false;
  /// If `cures` finds none, it throws NoCure.
  bool needsCure = false;
  /// The power of two by which each weight is scaled, under the address of its twin in `weights`.
  /// Functions can share a weight only if they agree on that, so each hands its own to the next.
  std::map<const Tensor*, int> weightSteps;
  std::shared_ptr<ir::TensorPool> weights;

  // Set by the passes.

  /// For each input and result in turn, as `cures` finds the function. It is measured if it is
  /// empty.
  std::vector<Extent> profile;
  /// The results of that run, for each sample.
  std::vector<Tensors> profiledResults;
  std::vector<AppliedCure> cures;
  /// For the weights that `weightSteps` lacks.
  std::map<const Tensor*, int> newWeightSteps;
  bool hasLoweredIslands = false;
  /// Some activation's table is likely to miss the goal by itself.
  bool hasCoarseTables = false;
};

}  // namespace milane::passes
