// numpy's archives of named arrays.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "milane/error.h"
#include "milane/export.h"
#include "milane/tensor.h"

namespace milane {

/// Reads what `numpy.savez` or `numpy.savez_compressed` wrote. With `isWanted`, reads only the
/// arrays whose names pass, and the others may hold anything. Throws Error.
MILANE_API Tensors loadNpz(const std::filesystem::path& file,
                           const std::function<bool(std::string_view)>& isWanted = {});

/// Writes an archive for `numpy.load`, whole or not at all. A type that numpy lacks is widened to
/// one that holds it exactly. Throws Error.
MILANE_API void saveNpz(const Tensors& tensors, const std::filesystem::path& file);

}  // namespace milane
