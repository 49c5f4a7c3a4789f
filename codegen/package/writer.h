// Writing an `.mlpackage`.
#pragma once

#include <filesystem>

#include "ir/module.h"

namespace milane::codegen {

/// How the identifiers in the manifest start. It spells "milane".
inline constexpr std::string_view packageItemPrefix = "6D696C61-6E65-4000-8000-";

/// Makes `folder` a package of the verified `module`, under the rules of `replaceModelFolder`. Its
/// functions have the opsets of `opsetsForPackage`. The same module gives the same bytes. Throws
/// Error.
void writePackage(const ir::Module& module, const std::filesystem::path& folder);

}  // namespace milane::codegen
