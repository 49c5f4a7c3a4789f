// Why a model leaves the Neural Engine under Core ML.
#pragma once

#include <string>

#include "milane/chip.h"
#include "milane/program.h"

namespace milane::tools {

/// For each function, the stretches of ops that Core ML would have to run elsewhere, each with its
/// first cause and its share of the work. Needs no weights. Safe on a terminal.
std::string coreMlRouteText(const Program& program, Chip chip);

}  // namespace milane::tools
