// Files and folders that people take for MIL, each refused under its own name.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "grammar/text/input.h"

namespace milane::grammar {

/// `folder` has no model.mil.
[[noreturn]] void refuseFolder(const std::filesystem::path& folder);

/// Throws if `bytes`, which are not UTF-16, are not text at all.
void refuseBinary(const std::string& name, std::string_view bytes);

/// Throws if the text is of a kind that is known not to be MIL.
void refuseOtherText(const Input& input);

}  // namespace milane::grammar
