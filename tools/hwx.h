// Saving what Apple's compiler makes of a model.
#pragma once

#include <filesystem>

#include "milane/model.h"

namespace milane::tools {

/// As `Model::save`, and beside each ANE step's folder writes `stepN-ane.hwx`: what Apple's
/// compiler makes of it for the model's target. Those files are for study, since macOS does not
/// load them. If that compiler is missing or fails, throws DeviceError and writes nothing.
void saveWithHwx(const Model& model, const std::filesystem::path& folder);

}  // namespace milane::tools
