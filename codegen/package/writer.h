// Writing an `.mlpackage`.
#pragma once

#include <filesystem>

#include "ir/module.h"

namespace milane::codegen {

/// Makes `folder` a package of the verified `module`, under the rules of `replaceModelFolder`. The
/// same module gives the same bytes. Throws Error.
void writePackage(const ir::Module& module, const std::filesystem::path& folder);

}  // namespace milane::codegen
