// Random well-typed programs, with inputs on which rounding cannot change their results much.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "milane/passes.h"
#include "milane/program.h"
#include "milane/tensor.h"

namespace milane::test {

struct RandomRun {
  /// Only the first run sets the states.
  Tensors inputs;
  /// What the interpreter gives, the states included.
  Tensors outputs{};
  /// How far computing in fp16 may move an element of each. See random/conditioning.h.
  std::map<std::string, double> tolerances{};

  /// How `actual` differs from `outputs` by more than `share` of the tolerance, plus `slack`.
  std::optional<std::string> faultIn(const Tensors& actual, double share = 1,
                                     double slack = 0) const;
};

/// It has 5 to 40 ops besides constants.
struct RandomFunction {
  std::string name;
  /// One, or with states up to three in a row.
  std::vector<RandomRun> runs{};
  /// Those that the runs give the flexible inputs.
  InputShapes shapes{};
  /// The share of the tolerance for a change that keeps the program's own types.
  double ownShare = 1;
  /// Only a run on its inputs can show that fp16 needs help with it.
  bool needsMeasuring = false;
};

struct RandomProgram {
  /// Verified. Its text holds all its data.
  Program program;
  std::vector<RandomFunction> functions{};

  /// The text and the inputs.
  std::string describe() const;
};

/// The same seed gives the same program.
RandomProgram randomProgram(std::uint64_t seed);

}  // namespace milane::test
