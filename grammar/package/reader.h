// Reading the program in an `.mlpackage`.
#pragma once

#include <filesystem>
#include <memory>

#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::grammar {

/// The module that parsing the text of the compiled package would give, without its weights.
/// `modelFile` is the protobuf inside `package`. Throws Error if it is malformed, and reports
/// undefined names to `diagnostics`.
std::unique_ptr<ir::Module> readPackage(const std::filesystem::path& package,
                                        const std::filesystem::path& modelFile,
                                        Diagnostics& diagnostics);

}  // namespace milane::grammar
