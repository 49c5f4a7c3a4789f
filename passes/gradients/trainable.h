// The two programs that one model gives. In the model, a trainable parameter is a constant. For
// training it becomes an input, and for inference a constant with another value.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/module.h"
#include "milane/program.h"

namespace milane::passes {

/// Results of `const` ops in a function's own block, by their names as parameters.
using Parameters = std::map<std::string, const ir::Value*, std::less<>>;

/// Forward and backward in one function. The other members name its ports.
struct TrainingProgram {
  struct Ports {
    /// Several are stacked, in this order.
    std::vector<std::string> parameters;
    std::string input, gradient;
  };

  Program program;
  /// An input of shape [1], which multiplies every gradient.
  std::string scale;
  std::string loss;
  /// The largest magnitude among the products and sums of the backward pass; empty if it has none.
  std::string peak;
  /// For the parameters that computing the loss needs.
  std::vector<Ports> trained;
};

// Both keep only the ops and inputs that their outputs and states need, and throw Error.

TrainingProgram makeTrainingProgram(const ir::Function& model, const ir::Value& loss,
                                    const Parameters& parameters, const Location& caller);

/// `model`, with each parameter that it needs taken from `weights`.
Program makeBakedProgram(const ir::Function& model, const Parameters& parameters,
                         const Tensors& weights, const Location& caller);

}  // namespace milane::passes
