// A function's inputs and outputs, as its callers see them.
#pragma once

#include <span>
#include <vector>

#include "ir/module.h"
#include "milane/program.h"

namespace milane::ir {

/// Sorted by name, as in canonical text.
std::vector<Port> inputPorts(const Function& function);
/// In order, without repeats. States are not among them.
std::vector<Port> outputPorts(const Function& function);

/// One tensor of the right type for each port. Converts another numeric type if its values fit, and
/// starts an absent state as zeros. Otherwise throws an Error at `location` that lists the ports.
Tensors conformInputs(std::span<const Port> ports, const Tensors& given, const Location& location);

}  // namespace milane::ir
