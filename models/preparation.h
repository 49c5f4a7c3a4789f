// What comes between reading a model and compiling it.
#pragma once

#include <optional>

#include "milane/language.h"

namespace milane::models {

/// The program to compile: `source`, which is the program of `checkpoint` if there is one. With
/// `compressing`, it is compressed for the target, the inputs and the rest of `options`. `options`
/// gains what a checkpoint needs.
Program prepare(const Program& source, Checkpoint* checkpoint,
                std::optional<CompressOptions> compressing, CompileOptions& options);

}  // namespace milane::models
