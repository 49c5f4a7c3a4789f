// Writing MIL.
#pragma once

#include <filesystem>
#include <string>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/program.h"

namespace milane {

/// Canonical text: the bytes that Apple's tools print, which have no final newline.
MILANE_API std::string toMil(const Program& program);

/// Writes just the canonical text to `file`, whole or not at all. Throws Error.
MILANE_API void saveMil(const Program& program, const std::filesystem::path& file);

/// Writes `folder/model.mil` and its weights, whole or not at all. An existing folder is replaced
/// only if it holds nothing but a model's own files, and never if the program was read from it.
/// Throws Error.
MILANE_API void save(const Program& program, const std::filesystem::path& folder);

}  // namespace milane
