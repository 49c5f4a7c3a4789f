// A program's ports without making a Model of it, and matching arrays to them.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "milane/model.h"
#include "support/files/sources.h"

namespace milane::tools {

/// It has a manifest, so it is for `Model::open` and not for `load`.
bool isCompiledFolder(const std::filesystem::path& path);

/// As a Model of that function would give them. Throws Error if there is no such function.
std::vector<Port> inputsOf(const Program& program, std::string_view function = {});
std::vector<Port> outputsOf(const Program& program, std::string_view function = {});

/// Those of every function.
std::vector<Port> allInputsOf(const Program& program);

/// The arrays of the archive `file` that `inputs` names; none if `file` is empty. One archive often
/// holds more, such as the outputs to expect. Each of those gets a warning, and is not read.
Tensors loadInputs(std::span<const Port> inputs, const std::filesystem::path& file,
                   const WarningHandler& onWarning);

/// The files that `model` was read from.
const Sources& sourcesOf(const Model& model);

/// The shape that `arrays` gives each input that has a `?`. If there is such an input and the
/// arrays do not fit, throws the Error that `Model::run` would.
InputShapes flexibleShapes(const Program& program, std::string_view function,
                           const Tensors& arrays);

/// A model, and its inputs out of the archive `inputs`. An ONNX model is read for their shapes.
std::pair<Program, Tensors> loadWithInputs(const std::filesystem::path& model,
                                           std::string_view function,
                                           const std::filesystem::path& inputs,
                                           const WarningHandler& onWarning);

}  // namespace milane::tools
