// What a binary file holds, as text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/hwx/hwx.h"

namespace milane::tools {

/// One line for each row, in columns. Cells are made printable.
std::string tableOf(const std::vector<std::vector<std::string>>& rows);

std::string listingOf(const formats::Hwx& hwx);

/// Reads every record of a weight file, and none of the data. Throws Error at `location`.
std::string listingOfWeights(std::string_view bytes, const Location& location);

}  // namespace milane::tools
