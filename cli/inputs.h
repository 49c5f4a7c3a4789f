// The arrays that `--inputs` stands for.
#pragma once

#include <optional>
#include <string>

#include "milane/model.h"

namespace milane::cli {

/// Those that `model` takes, or none without a file. One archive often holds more, such as the
/// outputs to expect, and each of those gets a warning. Throws Error.
Tensors inputsFor(const Model& model, const std::optional<std::string>& file);

}  // namespace milane::cli
