// From a file's bytes to its text.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/location.h"

namespace milane::grammar {

/// Reads UTF-8 or UTF-16, with or without a byte order mark. Throws Error for anything else.
std::shared_ptr<const ir::Source> decode(std::string name, std::string_view bytes);

}  // namespace milane::grammar
