// Reading the program in an `.mlpackage`.
#pragma once

#include <filesystem>
#include <memory>

#include "formats/coreml/model_file.h"
#include "ir/module.h"
#include "support/diagnostics.h"

namespace milane::grammar {

/// The module that parsing the text of the compiled package would give, without its weights. `file`
/// is the protobuf inside `package`. Throws Error if it is malformed, and reports undefined names
/// to `diagnostics`.
std::unique_ptr<ir::Module> readPackage(const std::filesystem::path& package,
                                        const formats::ModelFile& file, Diagnostics& diagnostics);

}  // namespace milane::grammar
