// Writing an `.mlpackage`, for apps that use only public Core ML. `load` reads one.
#pragma once

#include <filesystem>

#include "milane/export.h"
#include "milane/model.h"

namespace milane {

/// Writes `program` as a package, under the rules of `save`. If it came from a package or an
/// `.mlmodelc`, that is read again for its descriptions and metadata, so it must still be there.
/// Throws Error.
MILANE_API void savePackage(const Program& program, const std::filesystem::path& folder);

/// As `compile`, but gives one program and no steps: what the Neural Engine cannot run stays in the
/// graph for Core ML to place, and states stay states. It has every function unless `options` names
/// one, and stays flexible unless `options` gives shapes. `device` and `route` play no part, and
/// `interleave` is an error. Throws Error.
MILANE_API Program compileForPackage(const Program& program, const CompileOptions& options = {});

}  // namespace milane
