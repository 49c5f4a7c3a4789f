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

/// Writes just the canonical text to `file`, whole or not at all. Of the files that the program was
/// read from, it replaces only the text, and that only by its own canonical form. Throws Error.
MILANE_API void saveMil(const Program& program, const std::filesystem::path& file);

/// Writes `folder/model.mil` and its weights, whole or not at all. An existing folder is replaced
/// only if milane wrote all that it holds, and never if the program was read from it.
/// Throws Error.
MILANE_API void save(const Program& program, const std::filesystem::path& folder);

}  // namespace milane
