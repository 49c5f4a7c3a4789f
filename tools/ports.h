// A program's ports without making a Model of it, and matching arrays to them.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "milane/model.h"

namespace milane::tools {

/// It has a manifest, so it is for `Model::open` and not for `load`.
bool isCompiledFolder(const std::filesystem::path& path);

/// As a Model of that function would give them. Throws Error if there is no such function.
std::vector<Port> inputsOf(const Program& program, std::string_view function = {});
std::vector<Port> outputsOf(const Program& program, std::string_view function = {});

/// Those of `arrays` that `inputs` names. One archive often holds more, such as the outputs to
/// expect, and each of those gets a warning about `file`.
Tensors takenInputs(std::span<const Port> inputs, Tensors arrays, const std::filesystem::path& file,
                    const WarningHandler& onWarning);

/// The shape that `arrays` gives each input that has a `?`. If there is such an input and the
/// arrays do not fit, throws the Error that `Model::run` would.
InputShapes flexibleShapes(const Program& program, std::string_view function,
                           const Tensors& arrays);

}  // namespace milane::tools
