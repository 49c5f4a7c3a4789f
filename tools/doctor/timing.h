// Measured times against the estimate of `milane stats`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "milane/program.h"
#include "tools/doctor/examinations.h"

namespace milane::probing {

struct TimedProgram {
  std::string name;
  /// What should take most of its time.
  std::string bound;
  /// The test double computes on the CPU, so it gets a token of the program.
  Program (*make)(bool isToken);
};

std::vector<TimedProgram> timedPrograms();
std::vector<Examination> timeExaminations();

/// Times runs of `model` in place, with no packing, against the estimate for `folder`, from which
/// it was opened. Throws Error, or DeviceError.
Outcome timeAgainstEstimate(const Model& model, const Tensors& inputs,
                            const std::filesystem::path& folder, const Setting& setting);

/// A chain of 1x1 convolutions, each with a `relu`, of which an ANE needs about a millisecond.
Program convolutionChain(bool isToken);

}  // namespace milane::probing
