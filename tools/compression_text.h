// What `--weights` reports.
#pragma once

#include <string>

#include "milane/compress.h"

namespace milane::tools {

std::string compressionText(const Compression& compression);

}  // namespace milane::tools
