// What an E5 file holds, as text for a terminal.
#pragma once

#include <string>

#include "formats/e5/e5.h"

namespace milane::tools {

/// Each function's ports, then its operations in order, each with its own ports.
std::string listingOf(const formats::E5& e5);

}  // namespace milane::tools
