// Making several steps the procedures of one program, which then holds their weights once.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "milane/program.h"

namespace milane::runtime {

struct StepSource {
  Program program;
  /// Where its text names its weights from; empty if they were never written.
  std::filesystem::path folder{};
};

/// The places of the steps in each group. A step joins those with which it shares most of its
/// weights, unless the program would then be too large.
std::vector<std::vector<std::size_t>> groupByWeights(std::span<const StepSource> steps);

/// `main` for the first, then `procedure1` and so on.
std::string procedureName(std::size_t index);

/// With one function for each step, and equal weights once.
Program joinProcedures(std::span<const StepSource> steps);

/// Writes that as a model in the new `folder`. If the steps share one weight file, it is only
/// linked to. Throws Error.
void stageProcedures(std::span<const StepSource> steps, const std::filesystem::path& folder);

}  // namespace milane::runtime
