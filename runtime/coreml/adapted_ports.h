// Giving a program only ports that Core ML has features for.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "milane/program.h"

namespace milane::coreml {

/// What a function's caller must know, beyond the types in the model's own description.
struct PortChanges {
  /// The features of the outputs that had to take another name.
  std::map<std::string, std::string> renamedOutputs{};
  /// An added input of one fp16 element, which nothing reads.
  std::optional<std::string> placeholder{};
};

struct AdaptedProgram {
  Program program;
  /// By function.
  std::map<std::string, PortChanges> changes{};
};

/// No value changes on its way through an adapted port.
AdaptedProgram adaptPorts(const Program& program);

}  // namespace milane::coreml
