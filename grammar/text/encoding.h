// From a file's bytes to its text.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/location.h"

namespace milane::grammar {

/// Reads UTF-8, or UTF-16 that has its byte order mark. Throws Error for anything else.
std::shared_ptr<const Source> decode(std::string name, std::string_view bytes);

}  // namespace milane::grammar
