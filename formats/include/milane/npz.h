// numpy's archives of named arrays.
#pragma once

#include <filesystem>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/tensor.h"

namespace milane {

/// Reads what `numpy.savez` or `numpy.savez_compressed` wrote. Throws Error.
MILANE_API Tensors loadNpz(const std::filesystem::path& file);

/// Writes an archive for `numpy.load`, whole or not at all. A type that numpy lacks is widened to
/// one that holds it exactly. Throws Error.
MILANE_API void saveNpz(const Tensors& tensors, const std::filesystem::path& file);

}  // namespace milane
