// Handing probes to the device, and judging what comes back.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "milane/model.h"
#include "tools/doctor/probes.h"

namespace milane::probing {

enum class Verdict {
  accepted,
  refused,  ///< By Apple's compiler.
  wrongNumbers,
  failed,  ///< In another way, which decides nothing.
};

/// "accepted", "refused", "wrong-numbers" or "failed".
std::string_view nameOf(Verdict verdict);

struct Outcome {
  Verdict verdict = Verdict::accepted;
  /// The error, or the numbers that differ.
  std::string detail{};
  bool didLoad = true;
};

/// Writes a compiled folder whose one ANE step is the probe's program. No pass runs: it gets
/// canonical spelling, and its long constants move to a weight file.
void saveProbe(const Probe& probe, const std::filesystem::path& folder);

/// Throws Error if the probe cannot be written to a temporary folder.
Outcome examine(const Probe& probe, const ModelOptions& options);

/// What is wrong with `outputs`; nothing if they are the probe's answer.
std::optional<std::string> differenceFrom(const Probe& probe, const Tensors& outputs);

std::string meaningOf(const Probe& probe, Verdict verdict);

}  // namespace milane::probing
