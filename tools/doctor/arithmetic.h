// Probes that would settle the ops which the simulator does not know exactly.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "milane/program.h"
#include "tools/doctor/examinations.h"

namespace milane::probing {

struct Experiment {
  /// With every default written out. Its ports are fp16 or bool.
  Program program;
  Tensors inputs;
};

struct ArithmeticProbe {
  std::string name;
  /// What it is run on, in words.
  std::string subject;
  /// Gives the same bits on every machine.
  std::function<Experiment()> make;
};

std::vector<ArithmeticProbe> arithmeticProbes();

/// Each runs one of those on the chip and on the simulator. It is skipped if the rules say that
/// the chip refuses it, since a refusal costs a pause.
std::vector<Examination> arithmeticExaminations();

}  // namespace milane::probing
