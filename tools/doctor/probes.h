// Small programs whose answers are known without milane's interpreter.
#pragma once

#include <string>
#include <vector>

#include "milane/tensor.h"

namespace milane::probing {

struct Probe {
  /// Stable across releases, so that reports can be compared.
  std::string name;
  std::string question;
  /// Complete MIL, with every default written out.
  std::string mil;
  Tensors inputs, expected;
  /// The largest difference that passes. Most answers are exact in fp16.
  double tolerance = 0;
  /// What each outcome means. Where one is empty, no record predicts that outcome.
  std::string ifAccepted{}, ifRefused{}, ifWrong{};
  /// Of runs that come first in the same session, and leave their states.
  std::vector<Tensors> earlierInputs{};
};

/// A convolution with weights and a bias. It is one of the basic probes.
Probe weightFileProbe();
/// What every compiled model relies on.
std::vector<Probe> basicProbes();
/// One for each factor.
std::vector<Probe> interleaveProbes();
/// For what a KV cache needs on the device: states, and positions and indices given at run time.
std::vector<Probe> stateProbes();
/// For the rules on which sources disagree. Those most likely to be refused come last.
std::vector<Probe> ruleProbes();

}  // namespace milane::probing
