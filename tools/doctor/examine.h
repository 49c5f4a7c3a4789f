// Handing probes to the device, and judging what comes back.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "milane/model.h"
#include "tools/doctor/outcome.h"
#include "tools/doctor/probes.h"

namespace milane::probing {

/// Writes a compiled folder whose one ANE step is `program`. No pass runs: it gets canonical
/// spelling, and its long constants move to a weight file.
void saveAsOneStep(const Program& program, const std::filesystem::path& folder);
void saveProbe(const Probe& probe, const std::filesystem::path& folder);

/// `program` with every default written out, as Apple's parser needs.
Program withDefaults(const Program& program);

/// Throws Error if the probe cannot be written to a temporary folder, which is made in `scratch` if
/// that is given.
Outcome examine(const Probe& probe, const ModelOptions& options,
                const std::filesystem::path& scratch = {});

/// What is wrong with `outputs`; nothing if they are the probe's answer.
std::optional<std::string> differenceFrom(const Probe& probe, const Tensors& outputs);

/// The outputs of the probe's last run, in a session of `model`.
Tensors runProbe(const Probe& probe, const Model& model);

}  // namespace milane::probing
